# The PPTr action segmenter, as released for HOI4D.
model = dict(
    type='ActionSegmenter',
    embedder=dict(
        type='Point4DEmbedder',
        channels=2048,
        radius=0.9,
        num_neighbors=32,
        spatial_stride=32,
        temporal_kernel=3,
        temporal_stride=1,
        # As published. The defaults are more robust.
        empty_ball='first',
        min_neighbors=0,
    ),
    backbone=dict(
        type='PPTr',
        depth=5,
        num_heads=8,
        head_channels=128,
        mlp_channels=1024,
        out_gelu=True,
        num_groups=8,
        upper_level='frames',
    ),
    head=dict(type='FrameHead', num_classes=19, hidden_channels=1024),
)
