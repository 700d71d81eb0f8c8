# Pre-training on MSR-Action3D for CPUs. Mild augmentation gives better probes.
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

# While training, the probes are cross-validated over the training subjects.
val_dataloader = dict(
    batch_size=16,
    dataset=dict(
        type='MSRAction3D',
        split='train',
        test_mode=True,
        pipeline=[
            dict(type='SpreadFrames', num_frames=24, num_clips=2),
            dict(type='SamplePoints', num_points=256),
            dict(type='NormalizePoints', unit=50, center=True),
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
