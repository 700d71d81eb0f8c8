# SHREC'17 with 28 classes for CPUs, in the camera's coordinates. The unit is in millimetres.
train_dataloader = dict(
    batch_size=16,
    dataset=dict(
        type='SHREC17',
        num_classes=28,
        coordinates='metric',
        split='train',
        pipeline=[
            dict(type='SpreadFrames', num_frames=16, num_clips=1, trim=0.15),
            dict(type='SamplePoints', num_points=256),
            dict(type='NormalizePoints', unit=30, center=True),
            dict(type='RandomScale', low=0.8, high=1.2),
            dict(type='RandomRotate', degrees=[15, 15, 15]),
            dict(type='RandomShift', distance=0.8),
            dict(type='RandomSpeed', factor=1.6),  # Only GATS reads timestamps.
            dict(type='PackClip'),
        ],
    ),
)
test_dataloader = dict(
    batch_size=16,
    dataset=dict(
        type='SHREC17',
        num_classes=28,
        coordinates='metric',
        split='test',
        test_mode=True,
        pipeline=[
            dict(type='SpreadFrames', num_frames=16, num_clips=5),
            dict(type='SamplePoints', num_points=256),
            dict(type='NormalizePoints', unit=30, center=True),
            dict(type='PackClip'),
        ],
    ),
)
test_evaluator = dict(type='VideoAccuracy')
test_cfg = dict()
