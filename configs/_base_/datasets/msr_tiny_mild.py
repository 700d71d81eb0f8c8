# MSR-Action3D for CPUs, with mild augmentation, which gives better probes.
train_dataloader = dict(
    batch_size=16,
    dataset=dict(
        type='MSRAction3D',
        split='train',
        pipeline=[
            dict(type='SpreadFrames', num_frames=24, num_clips=4, trim=0.2),
            dict(type='SamplePoints', num_points=256),
            dict(type='NormalizePoints', unit=50, center=True),
            dict(type='RandomScale', low=0.85, high=1.15),
            dict(type='RandomRotate', degrees=[0, 10, 0]),
            dict(type='RandomShift', distance=0.4),
            dict(type='RandomSpeed', factor=1.6),  # Only GATS reads timestamps.
            dict(type='PackClip'),
        ],
    ),
)
test_dataloader = dict(
    batch_size=16,
    dataset=dict(
        type='MSRAction3D',
        split='test',
        test_mode=True,
        pipeline=[
            dict(type='SpreadFrames', num_frames=24, num_clips=2),
            dict(type='SamplePoints', num_points=256),
            dict(type='NormalizePoints', unit=50, center=True),
            dict(type='PackClip'),
        ],
    ),
)
test_evaluator = dict(type='VideoAccuracy')
test_cfg = dict()
