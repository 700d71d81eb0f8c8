# SemanticKITTI for GPUs: voxels of 6 cm, and tiles of about a third of a scan.
train_dataloader = dict(
    batch_size=16,
    dataset=dict(
        type='SemanticKITTI',
        split='train',
        pipeline=[
            dict(type='PastFrames', num_frames=3),
            dict(type='VoxelSample', size=0.06, jitter=1.1),
            dict(type='SampleTile', num_points=32768, at_random=True, by_class=0.3),
            dict(type='NormalizePoints', unit=1.0),
            dict(type='NormalizeFeatures', center=[0.28], scale=[0.14]),
            dict(type='RandomRotate', degrees=[2, 2, 180]),
            dict(type='RandomFlip', axis=0),
            dict(type='RandomScale', low=0.9, high=1.1),
            dict(type='AddScanFeatures'),
            dict(type='PackClip'),
        ],
    ),
)
test_dataloader = dict(
    batch_size=8,
    dataset=dict(
        type='SemanticKITTI',
        split='val',
        test_mode=True,
        pipeline=[
            dict(type='PastFrames', num_frames=3, views=4),
            dict(type='VoxelSample', size=0.06, map_back=True),
            dict(type='SampleTile', num_points=32768, map_back=True),
            dict(type='NormalizePoints', unit=1.0),
            dict(type='NormalizeFeatures', center=[0.28], scale=[0.14]),
            dict(type='AddScanFeatures'),
            dict(type='PackClip'),
        ],
    ),
)
test_evaluator = dict(type='SemanticSegmentation', mean_over='all')
test_cfg = dict()
