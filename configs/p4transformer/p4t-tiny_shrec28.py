# P4Transformer on SHREC'17's 28 classes, from scratch, on a CPU.
_base_ = [
    '../_base_/models/p4t_tiny.py',
    '../_base_/datasets/shrec28_tiny.py',
    '../_base_/schedules/adamw_tiny.py',
    '../_base_/default_runtime.py',
]

model = dict(mask=dict(type='FrameMask', ratio=0.5), head=dict(num_classes=28))
_base_.train_dataloader.dataset.pipeline[0].warp = 1.65
optim_wrapper = dict(optimizer=dict(type='MuonAdamW', lr=3e-3), clip_grad=dict(max_norm=1.0))
train_cfg = dict(max_epochs=80)
