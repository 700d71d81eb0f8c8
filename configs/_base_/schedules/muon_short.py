# Muon for a few epochs from a pre-trained encoder: one of warm-up, then a cosine to the last step.
train_cfg = dict(by_epoch=True, max_epochs=10, val_interval=10)
optim_wrapper = dict(
    optimizer=dict(type='MuonAdamW', lr=1e-2, weight_decay=0.05, fused=True),
    paramwise_cfg=dict(bias_decay_mult=0.0, norm_decay_mult=0.0, flat_decay_mult=0.0),
    clip_grad=dict(max_norm=1.0),
)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.04, end=1, convert_to_iter_based=True),
    dict(type='CosineAnnealingLR', begin=1, eta_min=0, convert_to_iter_based=True),
]
