# A tiny P4Transformer that learns from simulated people. NormalizeSubject makes them 4.5 tall.
model = dict(
    type='MaskedPretrainer',
    embedder=dict(
        type='Point4DEmbedder',
        channels=64,
        radius=0.6,
        num_neighbors=8,
        spatial_stride=10,
        temporal_stride=2,
        position_std=0.1,
        outlier_radius=0.8,
    ),
    mask=None,
    backbone=dict(
        type='P4Transformer',
        depth=2,
        num_heads=2,
        head_channels=32,
        mlp_channels=128,
        out_gelu=False,
        final_norm=True,
    ),
    neck=None,
    heads=dict(
        joints=dict(type='JointsHead'),
        performance=dict(type='PerformanceHead', loss=dict(temperature=0.1)),
    ),
)
