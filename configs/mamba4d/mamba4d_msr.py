# Mamba4D on MSR-Action3D, from scratch, as in the authors' code.
_base_ = [
    '../_base_/datasets/msr.py',
    '../_base_/schedules/sgd_steps.py',
    '../_base_/default_runtime.py',
]

model = dict(
    type='Classifier',
    embedder=dict(
        type='Mamba4DEmbedder',
        channels=1024,
        radius=0.7,
        num_neighbors=32,
        spatial_stride=32,
        temporal_kernel=3,
        temporal_stride=2,
        # As published. The defaults are more robust.
        empty_ball='first',
        min_neighbors=0,
    ),
    backbone=dict(
        type='Mamba4D',
        frame_depth=12,
        depth=4,
        spatial_order=False,  # As released. The default is the order that the paper describes.
        dropout=0.1,
        drop_path_rate=0.1,
    ),
    head=dict(type='MaxPoolHead', num_classes=20, hidden_channels=2048),
)
train_dataloader = dict(batch_size=16)
train_cfg = dict(max_epochs=100)
