# Fine-tuning `people` with all of MSR-Action3D's labels, in under half a minute of one core.
_base_ = [
    '../_base_/models/people_classifier.py',
    '../_base_/datasets/msr_people.py',
    '../_base_/schedules/muon_short.py',
    '../_base_/default_runtime.py',
]

load_from = 'people'
train_dataloader = dict(sampler=dict(steps_per_epoch=12))
optim_wrapper = dict(
    paramwise_cfg=dict(custom_keys=dict(embedder=dict(lr_mult=0.1), backbone=dict(lr_mult=0.1)))
)
