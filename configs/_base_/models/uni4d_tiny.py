# Uni4D's pre-training model for CPUs.
_base_ = 'p4t_tiny.py'

_base_.model.pop('head')
model = dict(
    type='MaskedPretrainer',
    mask=dict(type='FrameMask', ratio=0.75),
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
