# Pre-training on generated figures: synthetic data that needs no download.
train_dataloader = dict(
    batch_size=16,
    dataset=dict(
        type='SyntheticFigures',
        split='train',
        pipeline=[
            dict(type='SpreadFrames', num_frames=16, num_clips=2, trim=0.2),
            dict(type='SamplePoints', num_points=128),
            dict(type='NormalizePoints', unit=0.3, center=True),
            dict(type='RandomScale', low=0.85, high=1.15),
            dict(type='RandomRotate', degrees=[0, 10, 0]),
            dict(type='RandomShift', distance=0.4),
            dict(type='RandomSpeed', factor=1.6),  # Only GATS reads timestamps.
            dict(type='PackClip'),
        ],
    ),
)

# While training, the probes are cross-validated over the training actors.
val_dataloader = dict(
    batch_size=16,
    dataset=dict(
        type='SyntheticFigures',
        split='train',
        test_mode=True,
        pipeline=[
            dict(type='SpreadFrames', num_frames=16, num_clips=2),
            dict(type='SamplePoints', num_points=128),
            dict(type='NormalizePoints', unit=0.3, center=True),
            dict(type='PackClip'),
        ],
    ),
)
val_evaluator = dict(type='FeatureProbe')
val_cfg = dict()

# `fourdet test` fits them to the training actors and scores the test actors.
test_dataloader = dict(val_dataloader, dataset=dict(val_dataloader['dataset'], split='all'))
test_evaluator = dict(type='FeatureProbe', query_groups=[9, 10, 11, 12])
test_cfg = dict()
