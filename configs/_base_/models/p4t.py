# The P4Transformer classifier at its published MSR size.
model = dict(
    type='Classifier',
    embedder=dict(
        type='Point4DEmbedder',
        channels=1024,
        radius=0.7,
        num_neighbors=32,
        spatial_stride=32,
        temporal_kernel=3,
        temporal_stride=2,
        # As published. The defaults are more robust.
        empty_ball='first',
        min_neighbors=0,
    ),
    backbone=dict(
        type='P4Transformer',
        depth=5,
        num_heads=8,
        head_channels=128,
        mlp_channels=2048,
        out_gelu=True,
    ),
    head=dict(type='MaxPoolHead', num_classes=20, hidden_channels=2048),
)
