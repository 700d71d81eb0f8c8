# The segmentation U-Net for CPUs.
_base_ = 'unet.py'

model = dict(
    embedder=dict(
        radius=0.7,
        num_neighbors=12,
        widths=[[16, 32], [32, 32, 64]],
        spatial_strides=[4, 4],
        temporal_kernels=[1, 3],
    ),
    backbone=dict(depth=1, num_heads=2, head_channels=32, mlp_channels=128),
    neck=dict(widths=[[64, 32], [32, 32]]),
    head=dict(num_classes=4),
)
