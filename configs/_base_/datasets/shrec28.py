# SHREC'17 with 28 classes, as published: one clip of 32 frames a video, in image coordinates.
train_dataloader = dict(
    batch_size=24,
    dataset=dict(
        type='SHREC17',
        split='train',
        pipeline=[
            dict(type='WindowFrames', num_frames=32),
            dict(type='SamplePoints', num_points=256, systematic=False),
            dict(type='NormalizePoints', unit=[160, 120, 'std']),
            dict(type='RandomScale', low=0.9, high=1.1, per_axis=False),
            # The deviation of PointLSTM's normal angles.
            dict(type='RandomRotate', degrees=[6, 6, 6]),
            dict(type='ThinPoints', strength=(0, 0.2)),
            dict(type='PackClip'),
        ],
    ),
)
test_dataloader = dict(
    batch_size=16,
    dataset=dict(
        type='SHREC17',
        split='test',
        test_mode=True,
        pipeline=[
            dict(type='WindowFrames', num_frames=32),
            dict(type='SamplePoints', num_points=256, systematic=False),
            dict(type='NormalizePoints', unit=[160, 120, 'std']),
            dict(type='PackClip'),
        ],
    ),
)
test_evaluator = dict(type='VideoAccuracy')
test_cfg = dict()
