# The GATS classifier for MSR. The paper states no widths, so these are PST-Transformer's.
model = dict(
    type='Classifier',
    embedder=dict(
        type='GATSEmbedder',
        channels=80,
        radius=0.3,
        num_neighbors=32,
        spatial_stride=32,
        temporal_kernel=3,
        temporal_stride=2,
        position=False,
        frame_interval=1 / 15,
        # As published. The defaults are more robust.
        empty_ball='first',
        min_neighbors=0,
        reweight=False,
        normalize_time=False,
    ),
    backbone=dict(
        type='GATS',
        depth=5,
        num_heads=2,
        head_channels=40,
        mlp_channels=160,
        out_gelu=True,
    ),
    head=dict(type='MaxPoolHead', num_classes=20, hidden_channels=160),
)
