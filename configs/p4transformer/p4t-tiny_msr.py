# P4Transformer on MSR-Action3D, from scratch, in minutes on a CPU.
_base_ = [
    '../_base_/models/p4t_tiny.py',
    '../_base_/datasets/msr_tiny.py',
    '../_base_/schedules/adamw_tiny.py',
    '../_base_/default_runtime.py',
]

_base_.train_dataloader.dataset.pipeline[0].update(num_clips=2, warp=1.65)
optim_wrapper = dict(optimizer=dict(type='MuonAdamW'), clip_grad=dict(max_norm=1.0))
train_cfg = dict(max_epochs=80)
