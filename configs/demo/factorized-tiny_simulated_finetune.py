# The quick start's fine-tuning, on three synthetic videos a class. Give --load-from PRETRAINED.pth.
_base_ = [
    '../_base_/models/p4t_tiny.py',
    '../_base_/datasets/simulated_actions.py',
    '../_base_/schedules/muon_tiny.py',
    '../_base_/default_runtime.py',
]

needs_pretrained = True
model = dict(
    embedder=dict(radius=0.7),
    mask=dict(type='FrameMask', ratio=0.25),
    backbone=dict(_delete_=True, type='FactorizedTransformer', out_channels=64, depth=2),
    head=dict(hidden_channels=None),
)
train_dataloader = dict(sampler=dict(steps_per_epoch=25), dataset=dict(shots=3))
train_cfg = dict(max_epochs=6)
default_hooks = dict(logger=dict(interval=25))
