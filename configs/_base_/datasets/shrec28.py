# SHREC'17 with 28 classes, as published: one clip of 32 frames a video, in image coordinates.
_base_ = 'msr.py'

_steps = [
    dict(type='WindowFrames', num_frames=32),
    dict(type='SamplePoints', num_points=256),
    dict(type='NormalizePoints', unit=[160, 120, 'std']),
]
_augmentation = [
    dict(type='RandomScale', low=0.9, high=1.1, per_axis=False),
    dict(type='RandomRotate', degrees=[6, 6, 6]),  # The deviation of PointLSTM's normal angles.
    dict(type='ThinPoints', strength=(0, 0.2)),
]
train_dataloader = dict(
    batch_size=24,
    dataset=dict(type='SHREC17', pipeline=[*_steps, *_augmentation, dict(type='PackClip')]),
)
test_dataloader = dict(dataset=dict(type='SHREC17', pipeline=[*_steps, dict(type='PackClip')]))
del _steps, _augmentation
