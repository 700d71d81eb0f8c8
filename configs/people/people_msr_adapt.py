# The second stage: `people` adapts to MSR-Action3D's training videos. It reads no label, no
# performer's name and no count of classes. Two augmented views of a video must agree.
_base_ = [
    '../_base_/models/people.py',
    '../_base_/datasets/msr_people.py',
    '../_base_/schedules/muon_short.py',
    '../_base_/default_runtime.py',
]

load_from = 'people'
model = dict(
    heads=dict(
        _delete_=True,
        agreement=dict(type='AgreementHead', hidden_channels=None, loss=dict(temperature=0.2)),
    ),
)
train_dataloader = dict(batch_size=24, sampler=dict(steps_per_epoch=20), dataset=dict(views=2))
optim_wrapper = dict(optimizer=dict(lr=1e-3, weight_decay=0))

# `fourdet test` fits the probes to the training subjects and scores the test subjects.
test_dataloader = dict(dataset=dict(split='all'))
test_evaluator = dict(type='FeatureProbe', query_groups=[6, 7, 8, 9, 10])
