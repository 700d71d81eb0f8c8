# GATS on NTU RGB+D 60, cross-subject. The paper states no widths, so they are PST-Transformer's.
_base_ = [
    '../_base_/models/p4t_ntu.py',
    '../_base_/datasets/ntu60.py',
    '../_base_/schedules/sgd_steps.py',
    '../_base_/default_runtime.py',
]

model = dict(
    embedder=dict(
        type='GATSEmbedder',
        position=False,
        frame_interval=2 / 30,
        reweight=False,
        normalize_time=False,
    ),
    backbone=dict(type='GATS', depth=5, dropout=0.0),
)
train_cfg = dict(max_epochs=15)
param_scheduler = [dict(type='CosineAnnealingLR')]
