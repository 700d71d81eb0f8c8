# PST-Transformer on NTU RGB+D 60, cross-subject, from scratch, as published.
_base_ = '../p4transformer/p4t_ntu60.py'

model = dict(
    embedder=dict(position=False), backbone=dict(type='PSTTransformer', depth=5, dropout=0.0)
)
train_cfg = dict(max_epochs=15)
param_scheduler = [dict(type='MultiStepLR', milestones=[5, 10], gamma=0.1)]
