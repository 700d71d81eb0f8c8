# Uni4D pre-training of P4Transformer on MSR-Action3D's training subjects, as in the paper.
_base_ = [
    '../_base_/models/p4t.py',
    '../_base_/uni4d.py',
    '../_base_/datasets/msr.py',
    '../_base_/schedules/adamw_cosine.py',
    '../_base_/default_runtime.py',
]

_base_.model.pop('head')
model = dict(_base_.pop('method'), embedder=dict(radius=0.3))

train_dataloader = dict(batch_size=96)
_base_.train_dataloader.dataset.pipeline[1].num_points = 1024
_base_.test_dataloader.dataset.pipeline[1].num_points = 1024
_base_.test_dataloader.dataset.pipeline[0].step = 6

# While training, the probes are cross-validated over the training subjects.
val_dataloader = _base_.test_dataloader.to_dict()
val_dataloader['dataset']['split'] = 'train'
val_evaluator = dict(type='FeatureProbe')
val_cfg = dict()
# `fourdet test` fits them to the training subjects and scores the test subjects.
test_dataloader = dict(dataset=dict(split='all'))
test_evaluator = dict(type='FeatureProbe', query_groups=[6, 7, 8, 9, 10])

train_cfg = dict(max_epochs=200, val_interval=10)
optim_wrapper = dict(optimizer=dict(lr=3e-4, weight_decay=0.05))
_base_.param_scheduler[0].start_factor = 1e-6 / 3e-4
default_hooks = dict(logger=dict(interval=5))
