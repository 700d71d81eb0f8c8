# The `people` encoder, with the heads that learn from what the simulator knows.
model = dict(
    type='MaskedPretrainer',
    embedder=dict(
        type='Point4DEmbedder',
        channels=64,
        radius=0.5,
        num_neighbors=8,
        spatial_stride=8,
        temporal_stride=1,
        outlier_radius=0.8,
    ),
    backbone=dict(type='FactorizedTransformer', out_channels=160, frame_depth=1, depth=3),
    mask=None,
    neck=None,
    heads=dict(
        joints=dict(type='JointsHead', weight=4.0),
        performance=dict(type='PerformanceHead', loss=dict(temperature=0.07)),
    ),
)
