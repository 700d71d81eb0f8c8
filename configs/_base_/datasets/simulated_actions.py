# Invented actions by simulated people, in small clips: synthetic data that needs no download.
sampling = [dict(type='SamplePoints', num_points=128), dict(type='NormalizeSubject')]
train_pipeline = [
    dict(type='SpreadFrames', num_frames=10, num_clips=2, trim=0.15, warp=1.4),
    *sampling,
    dict(type='RandomScale', low=0.85, high=1.15),
    dict(type='RandomRotate', degrees=[10, 25, 5]),
    dict(type='PackClip'),
]
test_pipeline = [
    dict(type='SpreadFrames', num_frames=10, num_clips=2),
    *sampling,
    dict(type='PackClip'),
]

train_dataloader = dict(
    batch_size=16,
    sampler=dict(steps_per_epoch=50),
    dataset=dict(type='SimulatedActions', split='train', pipeline=train_pipeline),
)
test_dataloader = dict(
    batch_size=16,
    dataset=dict(type='SimulatedActions', split='test', test_mode=True, pipeline=test_pipeline),
)
test_evaluator = dict(type='VideoAccuracy')
test_cfg = dict()
