# MSR-Action3D as the `people` encoder takes it, with strong augmentation in training.
sampling = [dict(type='SamplePoints', num_points=160), dict(type='NormalizeSubject')]
train_dataloader = dict(
    batch_size=16,
    sampler=dict(steps_per_epoch=20),
    dataset=dict(
        type='MSRAction3D',
        split='train',
        pipeline=[
            dict(
                type='SpreadFrames',
                num_frames=20,
                num_clips=4,
                trim=0.12,
                warp=1.8,
                follow_motion=0.8,
            ),
            *sampling,
            dict(type='RandomScale', low=0.7, high=1.3),
            dict(type='RandomRotate', degrees=[10, 27, 9]),
            dict(type='RandomShift', distance=0.22),
            dict(type='RandomShear', amount=0.15),
            dict(type='RandomBend', distance=0.18, extent=1.0),
            dict(type='PackClip'),
        ],
    ),
)
test_dataloader = dict(
    batch_size=32,
    dataset=dict(
        type='MSRAction3D',
        split='test',
        test_mode=True,
        pipeline=[
            dict(type='SpreadFrames', num_frames=20, num_clips=5, follow_motion=0.8),
            *sampling,
            dict(type='PackClip'),
        ],
    ),
)
test_evaluator = dict(type='VideoAccuracy')
test_cfg = dict()
