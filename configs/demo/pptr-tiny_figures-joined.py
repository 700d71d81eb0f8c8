# Action segmentation of generated figures, joined end to end: synthetic data with no download.
_base_ = [
    '../_base_/models/pptr_frames_tiny.py',
    '../_base_/schedules/adamw_tiny.py',
    '../_base_/default_runtime.py',
]

model = dict(backbone=dict(num_groups=4), head=dict(num_classes=6))
train_dataloader = dict(
    batch_size=16,
    sampler=dict(steps_per_epoch=64),
    dataset=dict(
        type='JoinedVideos',
        source=dict(type='SyntheticFigures'),
        orders=20,
        split='train',
        pipeline=[
            dict(type='WindowFrames', num_frames=32, stride=1),
            dict(type='SamplePoints', num_points=128),
            dict(type='NormalizePoints', unit=0.3, center=True),
            dict(type='RandomScale', low=0.65, high=1.35),
            dict(type='RandomRotate', degrees=[10, 25, 10]),
            dict(type='RandomShift', distance=0.8),
            dict(type='RandomSpeed', factor=1.6),  # Only GATS reads timestamps.
            dict(type='PackClip'),
        ],
    ),
)
test_dataloader = dict(
    batch_size=16,
    dataset=dict(
        type='JoinedVideos',
        source=dict(type='SyntheticFigures'),
        split='test',
        test_mode=True,
        pipeline=[
            dict(type='WindowFrames', num_frames=32, stride=1, step=8),
            dict(type='SamplePoints', num_points=128),
            dict(type='NormalizePoints', unit=0.3, center=True),
            dict(type='PackClip'),
        ],
    ),
)
test_evaluator = dict(type='ActionSegmentation')
test_cfg = dict()
optim_wrapper = dict(optimizer=dict(lr=2e-3), clip_grad=dict(max_norm=1.0))
train_cfg = dict(max_epochs=12)
