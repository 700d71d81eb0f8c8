# Action segmentation with `people`, on sequences constructed from MSR-Action3D.
_base_ = [
    '../_base_/models/people_classifier.py',
    '../_base_/datasets/msr_joined_tiny.py',
    '../_base_/schedules/muon_short.py',
    '../_base_/default_runtime.py',
]

load_from = 'people'
model = dict(type='ActionSegmenter', head=dict(type='FrameHead'))
sampling = [dict(type='SamplePoints', num_points=160), dict(type='NormalizeSubject')]
train_dataloader = dict(
    batch_size=8,
    sampler=dict(steps_per_epoch=70),
    dataset=dict(
        pipeline=[
            dict(type='WindowFrames', num_frames=32, stride=2),
            *sampling,
            dict(type='RandomScale', low=0.7, high=1.3),
            dict(type='RandomRotate', degrees=[10, 25, 10]),
            dict(type='RandomShift', distance=0.2),
            dict(type='PackClip'),
        ],
    ),
)
test_dataloader = dict(
    dataset=dict(
        pipeline=[
            dict(type='WindowFrames', num_frames=32, stride=2, step=8),
            *sampling,
            dict(type='PackClip'),
        ],
    ),
)
optim_wrapper = dict(optimizer=dict(lr=2e-3))
