# MSR-Action3D as in Motion PointNet's code: every window of 16 frames, scaled to fit the unit ball.
train_dataloader = dict(
    batch_size=128,
    dataset=dict(
        type='MSRAction3D',
        split='train',
        pipeline=[
            dict(type='WindowFrames', num_frames=16, short_videos='drop'),
            dict(type='SamplePoints', num_points=2048, systematic=False),
            dict(type='NormalizePoints', unit=None, center=True),
            dict(type='RandomScale', low=0.9, high=1.1),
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
            dict(type='WindowFrames', num_frames=16, short_videos='stretch'),
            dict(type='SamplePoints', num_points=2048, systematic=False),
            dict(type='NormalizePoints', unit=None, center=True),
            dict(type='PackClip'),
        ],
    ),
)
test_evaluator = dict(type='VideoAccuracy')
test_cfg = dict()
