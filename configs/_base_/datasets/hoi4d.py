# HOI4D action segmentation: a clip is a whole video. The last 500 labelled videos validate.
train_dataloader = dict(
    batch_size=8,
    dataset=dict(
        type='HOI4D',
        split='train',
        pipeline=[
            dict(type='WindowFrames', num_frames=150),
            dict(type='SamplePoints', num_points=2048, systematic=False),
            dict(type='RandomScale', low=0.8, high=1.2, per_axis=False),
            dict(type='RandomFlip', axis=0),
            dict(type='PackClip'),
        ],
    ),
)
val_dataloader = dict(
    batch_size=8,
    dataset=dict(
        type='HOI4D',
        split='val',
        test_mode=True,
        pipeline=[
            dict(type='WindowFrames', num_frames=150),
            dict(type='SamplePoints', num_points=2048, systematic=False),
            dict(type='PackClip'),
        ],
    ),
)
val_evaluator = dict(type='ActionSegmentation')
val_cfg = dict()

# The test labels are withheld, so a test writes the challenge's file.
test_dataloader = dict(val_dataloader, dataset=dict(val_dataloader['dataset'], split='test'))
test_evaluator = dict(type='ActionSegmentation', submission='pred.npy')
test_cfg = dict()
