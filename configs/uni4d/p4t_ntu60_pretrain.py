# Uni4D pre-training on NTU RGB+D 60's cross-subject training videos, as in the paper.
_base_ = [
    '../_base_/models/p4t_ntu.py',
    '../_base_/uni4d.py',
    '../_base_/datasets/ntu60.py',
    '../_base_/schedules/adamw_cosine.py',
    '../_base_/default_runtime.py',
]

_base_.model.pop('head')
_base_.method.neck.update(head_channels=256, dropout=0.05)
_base_.method.heads.clip.queue_size = 14336  # As released. The paper prints 14436.
model = _base_.pop('method')

train_dataloader = dict(batch_size=56)
for _loader in (_base_.train_dataloader, _base_.test_dataloader):
    _loader.dataset.pipeline[0].step = 8  # As MaST-Pre's released loader has it.
    _loader.dataset.pipeline[1].num_points = 1024
del _loader

# The probes are cross-validated over the performers of a tenth of the training videos.
_base_.test_dataloader.dataset.update(split='train', share=0.1)
val_dataloader = _base_.test_dataloader.to_dict()
val_evaluator = test_evaluator = dict(type='FeatureProbe')
val_cfg = dict()

train_cfg = dict(max_epochs=100, val_interval=10)
optim_wrapper = dict(optimizer=dict(lr=3e-4, weight_decay=0.05))
_base_.param_scheduler[0].start_factor = 1e-6 / 3e-4
