# PSTNet for CPUs: the published six stages, with fewer points and narrower layers.
_base_ = [
    '../_base_/datasets/msr_tiny_warped.py',
    '../_base_/schedules/muon_tiny.py',
    '../_base_/default_runtime.py',
]

model = dict(
    type='Classifier',
    embedder=dict(
        type='PSTNetEmbedder',
        radius=1.5,
        num_neighbors=12,
        mid_widths=[16, 32, 32, 48, 64, 128],
        widths=[32, 32, 64, 64, 128, 192],
        radius_factors=[1, 1.5, 2, 3, 4, 4],
        spatial_strides=[8, 2, 1, 2, 1, 2],
    ),
    backbone=dict(type='IdentityBackbone'),
    head=dict(
        type='LinearHead',
        num_classes=20,
        frame_pooling='mean',
        loss=dict(type='CrossEntropyLoss', label_smoothing=0.1),
    ),
    splice=0.5,
)
optim_wrapper = dict(optimizer=dict(lr=8e-3))
train_dataloader = dict(sampler=dict(steps_per_epoch=93))
train_cfg = dict(max_epochs=30)
