# Uni4D's pre-training model for CPUs.
model = dict(
    type='MaskedPretrainer',
    embedder=dict(
        type='Point4DEmbedder',
        channels=64,
        radius=1.0,
        num_neighbors=16,
        spatial_stride=16,
        temporal_kernel=3,
        temporal_stride=1,
        position_std=0.05,  # At its default size the position drowns what the tubes show.
        empty_ball='first',  # As published. With 'nearest', the probes gain far less.
    ),
    mask=dict(type='FrameMask', ratio=0.75),
    backbone=dict(
        type='P4Transformer',
        depth=2,
        num_heads=2,
        head_channels=32,
        mlp_channels=128,
        out_gelu=False,
        final_norm=True,
    ),
    neck=dict(
        type='MaskedDecoder', channels=32, depth=1, num_heads=1, head_channels=32, mlp_channels=64
    ),
    heads=dict(
        geometry=dict(type='GeometryHead', relative=True),
        latent=dict(type='LatentHead'),
        motion=dict(type='MotionHead', loss=dict(temperature=0.1)),
        clip=dict(type='GlobalHead', queue_size=256, loss=dict(temperature=0.1)),
    ),
)
custom_hooks = [dict(type='MomentumHook', momentum=0.99), dict(type='QueueHook')]
