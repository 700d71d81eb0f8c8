# Pre-training on mHomeGes. The encoder is scored on mTransSee, which has other gestures and rooms.
# Lengths are in metres. The channels are Doppler and intensity.
sampling = [
    dict(type='CropAroundMedian', radius=1.0),
    dict(type='SamplePoints', num_points=32),
    dict(type='NormalizePoints', unit=0.3, center=False),
]
channels = dict(type='NormalizeFeatures', center=[0, 0], scale=[0.25, 1], relative=[1], limit=4)
train_pipeline = [
    dict(type='SpreadFrames', num_frames=12, trim=0.1, warp=1.5),
    *sampling,
    dict(type='RandomFeatureScale', factor=1.15),
    channels,
    dict(type='RandomScale', low=0.88, high=1.12),
    dict(type='RandomRotate', degrees=[4, 4, 6]),
    dict(type='RandomShift', distance=0.13),
    dict(type='PackClip'),
]
test_pipeline = [
    dict(type='SpreadFrames', num_frames=12, num_clips=3),
    *sampling,
    channels,
    dict(type='PackClip'),
]

train_dataloader = dict(
    batch_size=32,
    sampler=dict(steps_per_epoch=50),
    dataset=dict(type='MHomeGes', split='train', views=2, pipeline=train_pipeline),
)
val_dataloader = dict(
    batch_size=64,
    dataset=dict(type='MTransSee', split='val', test_mode=True, pipeline=test_pipeline),
)
test_dataloader = dict(
    batch_size=64,
    dataset=dict(type='MTransSee', split='test', test_mode=True, pipeline=test_pipeline),
)
val_evaluator = dict(type='FewShotProbe')
test_evaluator = dict(type='FewShotProbe')
val_cfg = dict()
test_cfg = dict()
