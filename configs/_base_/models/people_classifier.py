# A linear classifier on the `people` encoder. With load_from=None it trains from scratch.
model = dict(
    type='Classifier',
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
    head=dict(type='MaxPoolHead', num_classes=20, loss=dict(label_smoothing=0.1)),
)
