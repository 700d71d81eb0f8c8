# Pre-training on NTU RGB+D 60's cross-subject training videos. A window starts every 8 frames,
# as in MaST-Pre's released loader. The cache may take hundreds of GB. To limit it, give each
# dataset max_points, such as 2048.
window = dict(type='WindowFrames', num_frames=24, stride=2, step=8, cover=False)
train_dataloader = dict(
    batch_size=56,
    dataset=dict(
        type='NTU60',
        protocol='cross-subject',
        split='train',
        pipeline=[
            dict(window, short_videos='drop'),
            dict(type='SamplePoints', num_points=1024, systematic=False),
            dict(type='NormalizePoints', unit=None, center=True),
            dict(type='RandomScale', low=0.9, high=1.1),
            dict(type='PackClip'),
        ],
    ),
)

# The probes are cross-validated over the performers of a tenth of the training videos.
val_dataloader = dict(
    batch_size=16,
    dataset=dict(
        type='NTU60',
        protocol='cross-subject',
        share=0.1,
        split='train',
        test_mode=True,
        pipeline=[
            dict(window, short_videos='stretch'),
            dict(type='SamplePoints', num_points=1024, systematic=False),
            dict(type='NormalizePoints', unit=None, center=True),
            dict(type='PackClip'),
        ],
    ),
)
val_evaluator = dict(type='FeatureProbe')
val_cfg = dict()

test_dataloader = val_dataloader
test_evaluator = dict(type='FeatureProbe')
test_cfg = dict()
