# Uni4D's pre-training model at its published MSR size.
model = dict(
    type='MaskedPretrainer',
    embedder=dict(
        type='Point4DEmbedder',
        channels=1024,
        radius=0.3,
        num_neighbors=32,
        spatial_stride=32,
        temporal_kernel=3,
        temporal_stride=2,
        # As published. The defaults are more robust.
        empty_ball='first',
        min_neighbors=0,
    ),
    mask=dict(type='FrameMask', ratio=0.75),
    backbone=dict(
        type='P4Transformer',
        depth=5,
        num_heads=8,
        head_channels=128,
        mlp_channels=2048,
        out_gelu=True,
        final_norm=True,
    ),
    neck=dict(
        type='MaskedDecoder',
        channels=512,
        depth=4,
        num_heads=8,
        head_channels=128,
        mlp_channels=1024,
        out_gelu=True,
        checkpointing=True,  # Gradient checkpointing saves most of a step's memory.
    ),
    heads=dict(
        geometry=dict(type='GeometryHead', relative=False),
        latent=dict(type='LatentHead'),
        motion=dict(type='MotionHead', loss=dict(temperature=0.1)),
        clip=dict(type='GlobalHead', queue_size=12288, loss=dict(temperature=0.1)),
    ),
)
custom_hooks = [dict(type='MomentumHook', momentum=0.999), dict(type='QueueHook')]
