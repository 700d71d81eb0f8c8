# A linear layer on the frozen features of a clip's thirds. Give --load-from PRETRAINED.pth.
_base_ = [
    '../_base_/models/p4t_tiny.py',
    '../_base_/datasets/msr_tiny_mild.py',
    '../_base_/schedules/adamw_tiny.py',
    '../_base_/default_runtime.py',
]

needs_pretrained = True
model = dict(
    freeze_encoder=True, mask=None, head=dict(type='SegmentPoolHead', hidden_channels=None)
)
train_dataloader = dict(sampler=dict(steps_per_epoch=40))
optim_wrapper = dict(optimizer=dict(lr=1e-2), clip_grad=dict(max_norm=1.0))
train_cfg = dict(max_epochs=20)
