# Pre-training on simulated people: synthetic data that needs no download, and never repeats.
sampling = [dict(type='SamplePoints', num_points=160)]
train_dataloader = dict(
    batch_size=64,
    sampler=dict(steps_per_epoch=100),
    dataset=dict(
        type='SimulatedPeople',
        actions=4,
        pixel=0.035,
        pipeline=[
            dict(type='SpreadFrames', num_frames=20, num_clips=4),
            *sampling,
            dict(type='AddFloor', strength=(0, 0.08), probability=0.12),
            dict(type='Occlude', strength=(0, 0.2), probability=0.04),
            dict(type='ThinPoints', strength=(0.2, 0.7), probability=0.05),
            dict(type='AddOutliers', strength=(0, 0.06), probability=0.15),
            dict(type='NormalizeSubject'),
            dict(type='PackClip'),
        ],
    ),
)
test_pipeline = [
    dict(type='SpreadFrames', num_frames=20, num_clips=5),
    *sampling,
    dict(type='NormalizeSubject'),
    dict(type='PackClip'),
]

# The probes score actions that pre-training never sees. While training, they are cross-validated
# over the training people. `fourdet test` fits them to those people and scores the others.
val_dataloader = dict(
    batch_size=32,
    dataset=dict(type='SimulatedActions', split='train', test_mode=True, pipeline=test_pipeline),
)
val_evaluator = dict(type='FeatureProbe')
val_cfg = dict()
test_dataloader = dict(val_dataloader, dataset=dict(val_dataloader['dataset'], split='all'))
test_evaluator = dict(type='FeatureProbe', query_groups=[7, 8, 9, 10])
test_cfg = dict()
