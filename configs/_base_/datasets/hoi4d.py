# HOI4D action segmentation: a clip is a whole video. The last 500 labelled videos validate.
_steps = [
    dict(type='WindowFrames', num_frames=150),
    dict(type='SamplePoints', num_points=2048),
    dict(type='PackClip'),
]
_scale = dict(type='RandomScale', low=0.8, high=1.2, per_axis=False)
train_dataloader = dict(
    batch_size=8,
    num_workers=4,
    persistent_workers=True,
    dataset=dict(
        type='HOI4D',
        split='train',
        pipeline=[*_steps[:2], _scale, dict(type='RandomFlip', axis=0), _steps[2]],
    ),
)
val_dataloader, test_dataloader = [
    dict(
        batch_size=8,
        num_workers=4,
        dataset=dict(type='HOI4D', split=split, test_mode=True, pipeline=_steps),
    )
    for split in ('val', 'test')
]
val_evaluator = dict(type='ActionSegmentation')
# The test labels are withheld, so a test writes the challenge's file.
test_evaluator = dict(type='ActionSegmentation', submission='pred.npy')
val_cfg = dict()
test_cfg = dict()
del _steps, _scale
