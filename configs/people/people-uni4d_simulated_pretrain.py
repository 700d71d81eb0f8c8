# people_simulated_pretrain with Uni4D's four heads beside the simulator's two.
_base_ = [
    '../_base_/models/people.py',
    '../_base_/datasets/simulated_people.py',
    '../_base_/schedules/muon_tiny.py',
    '../_base_/default_runtime.py',
]

model = dict(
    mask=dict(_delete_=True, type='FrameMask', ratio=0.25),  # With more hidden, hands go missing.
    neck=dict(
        _delete_=True,
        type='MaskedDecoder',
        channels=32,
        depth=1,
        num_heads=1,
        head_channels=32,
        mlp_channels=64,
    ),
    heads=dict(
        geometry=dict(type='GeometryHead', relative=True),
        latent=dict(type='LatentHead'),
        # These two tell clips apart by the person and the camera too, so they count for little.
        motion=dict(type='MotionHead', loss=dict(temperature=0.1, weight=0.1)),
        clip=dict(type='GlobalHead', queue_size=256, loss=dict(temperature=0.1, weight=0.1)),
    ),
)
custom_hooks = [dict(type='MomentumHook', momentum=0.99), dict(type='QueueHook')]
train_cfg = dict(max_epochs=30, val_interval=10)
optim_wrapper = dict(optimizer=dict(lr=3e-3, weight_decay=0.05))
