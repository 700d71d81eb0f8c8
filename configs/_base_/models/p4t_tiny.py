# The P4Transformer classifier for CPUs: 16 anchors in each frame of 256 points.
model = dict(
    type='Classifier',
    embedder=dict(
        type='Point4DEmbedder',
        channels=64,
        radius=1.0,
        num_neighbors=16,
        spatial_stride=16,
        temporal_kernel=3,
        temporal_stride=1,
        position_std=0.05,  # At its default size the position drowns what the tubes show.
    ),
    mask=dict(type='VideoMask', ratio=0.75),  # Training sees a quarter of the tokens.
    backbone=dict(
        type='P4Transformer',
        depth=2,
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
