# Synthia 4D without motion: each frame alone, cut into two halves.
train_dataloader = dict(
    batch_size=8,
    dataset=dict(
        type='Synthia4D',
        split='trainval',
        pipeline=[
            dict(type='PastFrames', num_frames=1, interval=0.2, views=2),
            dict(type='CropHalf'),
            dict(type='SamplePoints', num_points=16384, systematic=False),
            dict(type='RandomFlip', axis=0),
            dict(type='RandomScale', low=0.8, high=1.2, per_axis=False),
            dict(type='RandomRotate', degrees=[0, 180, 0]),
            dict(type='PackClip'),
        ],
    ),
)
test_dataloader = dict(
    batch_size=8,
    dataset=dict(
        type='Synthia4D',
        split='test',
        test_mode=True,
        pipeline=[
            dict(type='PastFrames', num_frames=1, interval=0.2, views=2),
            dict(type='CropHalf'),
            dict(type='SamplePoints', num_points=16384, map_back=True, systematic=False),
            dict(type='PackClip'),
        ],
    ),
)
test_evaluator = dict(type='SemanticSegmentation')
test_cfg = dict()
