# Fine-tuning `people` with all of MSR-Action3D's labels.
_base_ = [
    '../_base_/models/people_classifier.py',
    '../_base_/datasets/msr_people.py',
    '../_base_/schedules/muon_short.py',
    '../_base_/default_runtime.py',
]

load_from = 'people'
model = dict(splice=0.5)  # Half of the batches mix frames of two clips.
train_dataloader = dict(sampler=dict(steps_per_epoch=80))
optim_wrapper = dict(
    optimizer=dict(lr=5e-3),
    paramwise_cfg=dict(custom_keys=dict(embedder=dict(lr_mult=0.25), backbone=dict(lr_mult=0.25))),
)
