# The pre-training model for radar, with two channels beside xyz. Its dataset needs views=2.
# Uni4D's four losses added nothing to view agreement on radar, so there is no decoder.
model = dict(
    type='MaskedPretrainer',
    embedder=dict(
        type='Point4DEmbedder',
        channels=64,
        radius=1.0,
        num_neighbors=8,
        spatial_stride=4,
        temporal_kernel=3,
        temporal_stride=1,
        point_features=2,
        position_std=0.2,
    ),
    backbone=dict(
        type='P4Transformer',
        depth=2,
        num_heads=2,
        head_channels=32,
        mlp_channels=128,
        out_gelu=False,
        final_norm=True,
    ),
    mask=dict(type='FrameMask', ratio=0.5),
    neck=None,
    heads=dict(
        agreement=dict(type='AgreementHead', hidden_channels=256, loss=dict(temperature=0.3)),
        spread=dict(type='TokenSpreadHead'),
    ),
)
