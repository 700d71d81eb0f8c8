# Label-free pre-training on mHomeGes's radar gestures, probed on mTransSee's.
# Uni4D's four losses added nothing to view agreement on radar, so there is no decoder.
_base_ = [
    '../_base_/datasets/radar.py',
    '../_base_/schedules/adamw_tiny.py',
    '../_base_/default_runtime.py',
]

model = dict(
    type='MaskedPretrainer',
    embedder=dict(
        type='Point4DEmbedder',
        channels=64,
        radius=1.0,
        num_neighbors=8,
        spatial_stride=4,
        temporal_kernel=3,
        temporal_stride=1,
        point_features=2,
        position_std=0.2,
        empty_ball='nearest',
    ),
    backbone=dict(
        type='P4Transformer',
        depth=2,
        num_heads=2,
        head_channels=32,
        mlp_channels=128,
        out_gelu=False,
        final_norm=True,
    ),
    mask=dict(type='FrameMask', ratio=0.5),
    neck=None,
    heads=dict(
        agreement=dict(type='AgreementHead', hidden_channels=256, loss=dict(temperature=0.3)),
        spread=dict(type='TokenSpreadHead'),
    ),
)
optim_wrapper = dict(optimizer=dict(type='MuonAdamW'), clip_grad=dict(max_norm=1.0))
train_cfg = dict(max_epochs=24, val_interval=8)
default_hooks = dict(logger=dict(interval=50))
