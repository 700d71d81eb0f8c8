# NTU RGB+D 60 with the published cross-subject protocol. A clip takes every second frame of a
# window, and is scaled into the unit ball. The cache keeps every pixel, which may take 600 GB. To
# limit it to 118 GB, give each dataset max_points=2048.
window = dict(type='WindowFrames', num_frames=24, stride=2, step=2, cover=False)
train_dataloader = dict(
    batch_size=24,
    dataset=dict(
        type='NTU60',
        protocol='cross-subject',
        split='train',
        pipeline=[
            dict(window, short_videos='drop'),
            dict(type='SamplePoints', num_points=2048, systematic=False),
            dict(type='NormalizePoints', unit=None, center=True),
            dict(type='RandomScale', low=0.9, high=1.1),
            dict(type='PackClip'),
        ],
    ),
)
test_dataloader = dict(
    batch_size=16,
    dataset=dict(
        type='NTU60',
        protocol='cross-subject',
        split='test',
        test_mode=True,
        pipeline=[
            dict(window, short_videos='stretch'),
            dict(type='SamplePoints', num_points=2048, systematic=False),
            dict(type='NormalizePoints', unit=None, center=True),
            dict(type='PackClip'),
        ],
    ),
)
test_evaluator = dict(type='VideoAccuracy')
test_cfg = dict()
