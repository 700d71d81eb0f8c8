# `people` on SHREC'17's 28 hand gestures, although it has never seen a hand from close by.
_base_ = [
    '../_base_/models/people_classifier.py',
    '../_base_/datasets/shrec28_tiny.py',
    '../_base_/schedules/muon_short.py',
    '../_base_/default_runtime.py',
]

load_from = 'people'
model = dict(head=dict(num_classes=28))
sampling = [dict(type='SamplePoints', num_points=160), dict(type='NormalizeSubject')]
train_dataloader = dict(
    sampler=dict(steps_per_epoch=90),
    dataset=dict(
        pipeline=[
            dict(type='SpreadFrames', num_frames=16, trim=0.15, warp=1.65),
            *sampling,
            dict(type='RandomScale', low=0.8, high=1.2),
            dict(type='RandomRotate', degrees=[15, 15, 15]),
            dict(type='RandomShift', distance=0.2),
            dict(type='PackClip'),
        ],
    ),
)
test_dataloader = dict(
    dataset=dict(
        pipeline=[
            dict(type='SpreadFrames', num_frames=16, num_clips=3),
            *sampling,
            dict(type='PackClip'),
        ],
    ),
)
optim_wrapper = dict(optimizer=dict(lr=3e-3))
