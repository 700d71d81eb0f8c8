# The quick start's pre-training on simulated people: Uni4D's four heads and the simulator's two.
_base_ = [
    '../_base_/models/uni4d_plus_tiny.py',
    '../_base_/datasets/simulated_actions.py',
    '../_base_/schedules/muon_tiny.py',
    '../_base_/default_runtime.py',
]

model = dict(
    embedder=dict(radius=0.7),
    mask=dict(ratio=0.25),  # With more hidden, a frame's few tokens no longer show the pose.
    backbone=dict(_delete_=True, type='FactorizedTransformer', out_channels=64, depth=2),
    decoded_share=1.0,
    heads=dict(
        joints=dict(type='JointsHead', weight=10.0),
        performance=dict(type='PerformanceHead', loss=dict(temperature=0.1)),
        # These two tell videos apart by the person and the camera too, so they count for little.
        motion=dict(loss=dict(weight=0.1)),
        clip=dict(loss=dict(weight=0.1)),
        agreement=None,
        spread=None,
    ),
)
# The simulator's own variety takes the place of augmentation, so this is the test pipeline.
train_dataloader = dict(
    batch_size=32,
    dataset=dict(_delete_=True, type='SimulatedPeople', pipeline=_base_.test_pipeline),
)
train_cfg = dict(max_epochs=10, val_interval=5)
default_hooks = dict(logger=dict(interval=50))

# While training, the probes are cross-validated over the training people.
val_dataloader = dict(
    batch_size=16,
    dataset=dict(
        type='SimulatedActions', split='train', test_mode=True, pipeline=_base_.test_pipeline
    ),
)
val_evaluator = dict(type='FeatureProbe')
val_cfg = dict()
test_dataloader = dict(dataset=dict(split='all'))
test_evaluator = dict(type='FeatureProbe', query_groups=[7, 8, 9, 10])
