# P4Transformer on NTU RGB+D 60, cross-subject, from scratch, as published.
_base_ = [
    '../_base_/models/p4t_ntu.py',
    '../_base_/datasets/ntu60.py',
    '../_base_/schedules/sgd_steps.py',
    '../_base_/default_runtime.py',
]

train_cfg = dict(max_epochs=20)
_base_.param_scheduler[1].milestones = [10, 15]
