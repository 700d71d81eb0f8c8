# Uni4D+ pre-training, on synthetic data.
_base_ = [
    '../_base_/models/uni4d_plus_tiny.py',
    '../_base_/datasets/varied_figures.py',
    '../_base_/schedules/muon_tiny.py',
    '../_base_/default_runtime.py',
]

# A figure enters its cycle anywhere, so the clip's thirds would only tell the phase.
model = dict(heads=dict(agreement=dict(segments=1)))
train_dataloader = dict(dataset=dict(views=2))
train_cfg = dict(max_epochs=12, val_interval=4)
default_hooks = dict(logger=dict(interval=50))

# While training, the probes are cross-validated over the training actors.
val_dataloader = dict(
    batch_size=16,
    dataset=dict(
        type='VariedFigures', split='train', test_mode=True, pipeline=_base_.test_pipeline
    ),
)
val_evaluator = dict(type='FeatureProbe')
val_cfg = dict()
test_dataloader = dict(dataset=dict(split='all'))
test_evaluator = dict(type='FeatureProbe', query_groups=[9, 10, 11, 12])
