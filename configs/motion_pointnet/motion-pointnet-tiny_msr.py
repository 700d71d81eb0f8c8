# Motion PointNet for CPUs: the published three stages, with fewer points and narrower layers.
_base_ = [
    '../_base_/datasets/msr_tiny_warped.py',
    '../_base_/schedules/muon_tiny.py',
    '../_base_/default_runtime.py',
]

model = dict(
    type='Classifier',
    embedder=dict(
        type='MotionPointNetEmbedder',
        radii=[0.8, 1.6, 2.4],
        widths=[[32], [48, 64], [96, 192]],
        neighbor_counts=[16, 8, 6],
        spatial_strides=[10, 4, 2],
    ),
    backbone=dict(type='IdentityBackbone'),
    head=dict(
        type='LinearHead',
        num_classes=20,
        dropout=0.2,
        loss=dict(type='CrossEntropyLoss', label_smoothing=0.1),
    ),
)
train_dataloader = dict(sampler=dict(steps_per_epoch=92))
train_cfg = dict(max_epochs=30)
