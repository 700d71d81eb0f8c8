# The recipe of the shipped `people` encoder: 358,400 simulated clips, in about an hour of one core.
_base_ = [
    '../_base_/models/people.py',
    '../_base_/datasets/simulated_people.py',
    '../_base_/schedules/muon_tiny.py',
    '../_base_/default_runtime.py',
]

train_cfg = dict(max_epochs=56, val_interval=28)
optim_wrapper = dict(optimizer=dict(lr=3e-3, weight_decay=0.05))
param_scheduler = [
    dict(type='LinearLR', start_factor=0.04, end=1, convert_to_iter_based=True),
    dict(type='CosineAnnealingLR', begin=1, eta_min=1e-6, convert_to_iter_based=True),
]
default_hooks = dict(logger=dict(interval=100))
