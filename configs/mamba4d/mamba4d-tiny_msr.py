# Mamba4D for CPUs: 16 anchors in every second frame, and one block in each stack.
_base_ = [
    '../_base_/datasets/msr_tiny_warped.py',
    '../_base_/schedules/muon_tiny.py',
    '../_base_/default_runtime.py',
]

model = dict(
    type='Classifier',
    embedder=dict(
        type='Mamba4DEmbedder',
        channels=64,
        radius=1.5,
        num_neighbors=8,
        spatial_stride=16,
        widths=[16, 16, 32],
        position_channels=32,
    ),
    mask=dict(type='FrameMask', ratio=0.5),  # Training sees half of the tokens.
    backbone=dict(
        type='Mamba4D',
        frame_depth=1,
        depth=1,
        hidden_channels=64,
        state_size=8,
        # At its default size, the position drowns what the tubes show.
        init_cfg=dict(type='Normal', std=0.02, override=dict(name='position')),
    ),
    head=dict(
        type='MaxPoolHead',
        num_classes=20,
        hidden_channels=128,
        loss=dict(type='CrossEntropyLoss', label_smoothing=0.1),
    ),
    splice=0.5,
)
optim_wrapper = dict(optimizer=dict(lr=8e-3))
train_dataloader = dict(sampler=dict(steps_per_epoch=70))
train_cfg = dict(max_epochs=30)
