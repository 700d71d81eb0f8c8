# P4Transformer's segmentation U-Net at its published Synthia size.
model = dict(
    type='SemanticSegmenter',
    embedder=dict(
        type='UNetEmbedder',
        point_features=3,
        radius=0.9,
        num_neighbors=32,
        widths=[[32, 64, 128], [128, 128, 256], [256, 256, 512], [512, 512, 1024]],
        spatial_strides=[4, 4, 4, 2],
        temporal_kernels=[1, 1, 3, 1],
    ),
    backbone=dict(type='P4Transformer', depth=2, num_heads=4, head_channels=256, mlp_channels=1024),
    neck=dict(type='UNetDecoder', widths=[[256, 256], [256, 256], [128, 128], [128, 128]]),
    head=dict(type='PointHead', num_classes=12),
)
