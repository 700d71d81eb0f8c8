# Constructed data for action segmentation: MSR-Action3D videos of one subject, end to end.
# A clip is a window of such a sequence, and the metric stitches the windows together.
train_dataloader = dict(
    batch_size=16,
    sampler=dict(steps_per_epoch=64),
    dataset=dict(
        type='JoinedVideos',
        source=dict(type='MSRAction3D'),
        orders=20,
        split='train',
        pipeline=[
            dict(type='WindowFrames', num_frames=32, stride=2),
            dict(type='SamplePoints', num_points=256),
            dict(type='NormalizePoints', unit=50, center=True),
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
        source=dict(type='MSRAction3D'),
        split='test',
        test_mode=True,
        pipeline=[
            dict(type='WindowFrames', num_frames=32, stride=2, step=8),
            dict(type='SamplePoints', num_points=256),
            dict(type='NormalizePoints', unit=50, center=True),
            dict(type='PackClip'),
        ],
    ),
)
test_evaluator = dict(type='ActionSegmentation')
test_cfg = dict()
