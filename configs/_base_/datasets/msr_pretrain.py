# Pre-training on MSR-Action3D as in Uni4D's paper: every window of 24 frames, at 1,024 points.
train_dataloader = dict(
    batch_size=96,
    dataset=dict(
        type='MSRAction3D',
        split='train',
        pipeline=[
            dict(type='WindowFrames', num_frames=24, short_videos='drop'),
            dict(type='SamplePoints', num_points=1024, systematic=False),
            dict(type='NormalizePoints', unit=300, center=False),
            dict(type='RandomScale', low=0.9, high=1.1),
            dict(type='PackClip'),
        ],
    ),
)

# While training, the probes are cross-validated over the training subjects.
val_dataloader = dict(
    batch_size=16,
    dataset=dict(
        type='MSRAction3D',
        split='train',
        test_mode=True,
        pipeline=[
            dict(type='WindowFrames', num_frames=24, short_videos='stretch', step=6, cover=False),
            dict(type='SamplePoints', num_points=1024, systematic=False),
            dict(type='NormalizePoints', unit=300, center=False),
            dict(type='PackClip'),
        ],
    ),
)
val_evaluator = dict(type='FeatureProbe')
val_cfg = dict()

# `fourdet test` fits them to the training subjects and scores the test subjects.
test_dataloader = dict(val_dataloader, dataset=dict(val_dataloader['dataset'], split='all'))
test_evaluator = dict(type='FeatureProbe', query_groups=[6, 7, 8, 9, 10])
test_cfg = dict()
