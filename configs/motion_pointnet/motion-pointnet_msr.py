# Motion PointNet on MSR-Action3D, from scratch, as in the authors' code.
# On several GPUs, add sync_bn='torch', as the authors do.
_base_ = ['../_base_/datasets/msr.py', '../_base_/default_runtime.py']

model = dict(
    type='Classifier',
    embedder=dict(
        type='MotionPointNetEmbedder',
        radii=[0.2, 0.4, 0.4],
        widths=[[64], [128, 256], [512, 1024]],
        neighbor_counts=[48, 32, 8],
        spatial_strides=[32, 8, 2],
        # As published. The defaults are more robust.
        empty_ball='first',
        min_neighbors=0,
    ),
    backbone=dict(type='IdentityBackbone'),
    head=dict(
        type='LinearHead',
        num_classes=20,
        dropout=0.2,
        loss=dict(type='CrossEntropyLoss', label_smoothing=0.1),
    ),
)
train_cfg = dict(by_epoch=True, max_epochs=50, val_interval=5)
optim_wrapper = dict(
    optimizer=dict(type='SGD', lr=0.02, momentum=0.9, weight_decay=5e-4, fused=True)
)
param_scheduler = [
    dict(type='LinearLR', start_factor=1e-5, end=5, convert_to_iter_based=True),
    dict(type='CosineAnnealingLR', begin=5, eta_min=0, convert_to_iter_based=True),
]

# Motion PointNet's code uses every window of 16 frames, scaled to fit the unit ball.
train_dataloader = dict(
    batch_size=128,
    dataset=dict(
        pipeline=[
            dict(type='WindowFrames', num_frames=16, short_videos='drop'),
            dict(type='SamplePoints', num_points=2048, systematic=False),
            dict(type='NormalizePoints', unit=None, center=True),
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
            dict(type='NormalizePoints', unit=None, center=True),
            dict(type='PackClip'),
        ],
    ),
)
