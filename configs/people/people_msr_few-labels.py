# Fine-tuning `people` with one labelled video a class. The encoder moves far slower than the head.
_base_ = [
    '../_base_/models/people_classifier.py',
    '../_base_/datasets/msr_people.py',
    '../_base_/schedules/muon_short.py',
    '../_base_/default_runtime.py',
]

load_from = 'people'
train_dataloader = dict(sampler=dict(steps_per_epoch=15), dataset=dict(shots=1))
optim_wrapper = dict(
    paramwise_cfg=dict(custom_keys=dict(embedder=dict(lr_mult=0.03), backbone=dict(lr_mult=0.03)))
)
