# Uni4D's pre-training of the encoder of mamba4d-tiny_msr, which no paper has tried.
_base_ = [
    '../_base_/models/uni4d_tiny.py',
    '../_base_/datasets/msr_tiny_pretrain.py',
    '../_base_/schedules/adamw_tiny.py',
    '../_base_/default_runtime.py',
]

model = dict(
    embedder=dict(
        _delete_=True,
        type='Mamba4DEmbedder',
        channels=64,
        radius=1.5,
        num_neighbors=8,
        spatial_stride=16,
        widths=[16, 16, 32],
        position_channels=32,
    ),
    backbone=dict(
        _delete_=True, type='Mamba4D', frame_depth=1, depth=1, hidden_channels=64, state_size=8
    ),
)
custom_hooks = [*_base_.custom_hooks, dict(type='ValidateFirstHook')]
optim_wrapper = dict(optimizer=dict(lr=2e-3, weight_decay=0.05))
train_cfg = dict(max_epochs=20, val_interval=5)
