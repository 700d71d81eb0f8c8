# Generated figures that turn, lean and differ in build: synthetic data that needs no download.
sampling = [dict(type='SamplePoints', num_points=128), dict(type='NormalizePoints', unit=0.3)]
train_pipeline = [
    dict(type='SpreadFrames', num_frames=12, num_clips=2, trim=0.25),
    *sampling,
    dict(type='RandomScale', low=0.7, high=1.3),
    dict(type='RandomRotate', degrees=[20, 40, 20]),
    dict(type='RandomShift', distance=0.8),
    dict(type='PackClip'),
]
test_pipeline = [
    dict(type='SpreadFrames', num_frames=12, num_clips=2),
    *sampling,
    dict(type='PackClip'),
]

train_dataloader = dict(
    batch_size=16,
    sampler=dict(steps_per_epoch=50),
    dataset=dict(type='VariedFigures', split='train', pipeline=train_pipeline),
)
test_dataloader = dict(
    batch_size=16,
    dataset=dict(type='VariedFigures', split='test', test_mode=True, pipeline=test_pipeline),
)
test_evaluator = dict(type='VideoAccuracy')
test_cfg = dict()
