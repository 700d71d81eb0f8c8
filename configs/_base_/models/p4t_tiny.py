# The P4Transformer classifier for CPUs: 24 anchors in each frame of 512 points.
model = dict(
    type='Classifier',
    embedder=dict(
        type='Point4DEmbedder',
        channels=64,
        radius=0.2,
        num_neighbors=16,
        spatial_stride=21,
        temporal_kernel=3,
        temporal_stride=2,
    ),
    backbone=dict(
        type='P4Transformer',
        depth=3,
        num_heads=2,
        head_channels=32,
        mlp_channels=128,
        out_gelu=False,
        final_norm=True,
    ),
    head=dict(
        type='MaxPoolHead',
        num_classes=20,
        hidden_channels=128,
        loss=dict(type='CrossEntropyLoss', label_smoothing=0.1),
    ),
)
