# Uni4D+ with the paper's model and schedule. Its settings are scaled from the small recipe's.
_base_ = [
    '../_base_/models/uni4d.py',
    '../_base_/datasets/msr_pretrain.py',
    '../_base_/schedules/adamw_pretrain.py',
    '../_base_/default_runtime.py',
]

work_dir = 'work_dirs/uni4d_plus_p4t_msr_pretrain'

model = dict(
    embedder=dict(radius=1.0, position_std=0.05, empty_ball='nearest', min_neighbors=2),
    place_noise=0.7,
    decoded_share=0.25,
    neck=dict(cross_attention=True, visible_position=False),
    heads=dict(
        geometry=dict(relative=True, loss=dict(weight=3.0)),
        latent=dict(center=True),
        agreement=dict(
            type='AgreementHead', segments=3, hidden_channels=None, loss=dict(temperature=0.1)
        ),
        spread=dict(type='TokenSpreadHead'),
    ),
)

sampling = [dict(type='SamplePoints', num_points=1024), dict(type='NormalizePoints', unit=50)]
train_pipeline = [
    dict(type='SpreadFrames', num_frames=24, num_clips=16, trim=0.2, warp=1.65),
    *sampling,
    dict(type='RandomScale', low=0.65, high=1.35),
    dict(type='RandomRotate', degrees=[10, 25, 10]),
    dict(type='RandomShift', distance=0.8),
    dict(type='RandomBend', distance=0.2, extent=1.5),
    dict(type='RandomShear', amount=0.15),
    dict(type='PackClip'),
]
test_pipeline = [dict(type='SpreadFrames', num_frames=24), *sampling, dict(type='PackClip')]
train_dataloader = dict(dataset=dict(views=2, pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(pipeline=test_pipeline))
test_dataloader = dict(dataset=dict(pipeline=test_pipeline))
default_hooks = dict(logger=dict(interval=5))
