# PSTNet on MSR-Action3D, as in the authors' code.
_base_ = [
    '../_base_/datasets/msr.py',
    '../_base_/schedules/sgd_steps.py',
    '../_base_/default_runtime.py',
]

model = dict(
    type='Classifier',
    embedder=dict(
        type='PSTNetEmbedder',
        radius=0.5,
        num_neighbors=9,
        mid_widths=[45, 96, 192, 284, 768, 1536],
        widths=[64, 128, 256, 512, 1024, 2048],
        radius_factors=[1, 2, 2, 4, 4, 4],
        temporal_kernels=[1, 3, 3, 3, 3, 1],
        temporal_strides=[1, 2, 1, 2, 1, 1],
        spatial_strides=[2, 2, 1, 2, 1, 2],
        # As published. The defaults are more robust.
        empty_ball='first',
        min_neighbors=0,
    ),
    backbone=dict(type='IdentityBackbone'),
    head=dict(type='LinearHead', num_classes=20, frame_pooling='mean'),
)
train_cfg = dict(max_epochs=35)

# PSTNet's code uses every window of 16 frames. All 297 test videos are long enough.
train_dataloader = dict(
    batch_size=16,
    dataset=dict(
        pipeline=[
            dict(type='WindowFrames', num_frames=16, short_videos='drop'),
            dict(type='SamplePoints', num_points=2048, systematic=False),
            dict(type='NormalizePoints', unit=300, center=False),
            dict(type='RandomScale', low=0.9, high=1.1),
            dict(type='PackClip'),
        ],
    ),
)
test_dataloader = dict(
    dataset=dict(
        pipeline=[
            dict(type='WindowFrames', num_frames=16, short_videos='stretch'),
            dict(type='SamplePoints', num_points=2048, systematic=False),
            dict(type='NormalizePoints', unit=300, center=False),
            dict(type='PackClip'),
        ],
    ),
)
