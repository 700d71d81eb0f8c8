# p4t_msr_pretrain with GATS, which no paper has pre-trained. The decoder shrinks to match.
_base_ = [
    '../_base_/models/uni4d.py',
    '../_base_/datasets/msr_pretrain.py',
    '../_base_/schedules/adamw_pretrain.py',
    '../_base_/default_runtime.py',
]

model = dict(
    embedder=dict(
        type='GATSEmbedder',
        channels=80,
        position=False,
        frame_interval=1 / 15,
        reweight=False,
        normalize_time=False,
    ),
    backbone=dict(type='GATS', num_heads=2, head_channels=40, mlp_channels=160),
    neck=dict(channels=40, num_heads=2, head_channels=40, mlp_channels=80),
)
default_hooks = dict(logger=dict(interval=5))
