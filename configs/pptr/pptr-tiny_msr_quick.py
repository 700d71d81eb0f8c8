# The quickest way to 90% on MSR-Action3D: pptr-small_msr in 1,400 steps, on fewer points.
_base_ = [
    '../_base_/models/p4t_tiny.py',
    '../_base_/datasets/msr_tiny_warped.py',
    '../_base_/schedules/muon_tiny.py',
    '../_base_/default_runtime.py',
]

model = dict(
    embedder=dict(num_neighbors=12, spatial_stride=12, temporal_stride=2),
    mask=None,
    backbone=dict(type='PPTr', num_groups=8, depth=1),
)
train_dataloader = dict(
    sampler=dict(steps_per_epoch=70),
    dataset=dict(
        pipeline=[
            dict(type='SpreadFrames', num_frames=24, num_clips=2, trim=0.25, warp=1.65),
            dict(type='SamplePoints', num_points=192),
            dict(type='NormalizePoints', unit=50, center=True),
            dict(type='RandomScale', low=0.65, high=1.35),
            dict(type='RandomRotate', degrees=[10, 25, 10]),
            dict(type='RandomShift', distance=0.8),
            dict(type='RandomShear', amount=0.2),
            dict(type='RandomBend', distance=0.2, extent=1.25),
            dict(type='PackClip'),
        ],
    ),
)
test_dataloader = dict(
    dataset=dict(
        pipeline=[
            dict(type='SpreadFrames', num_frames=24, num_clips=5),
            dict(type='SamplePoints', num_points=192),
            dict(type='NormalizePoints', unit=50, center=True),
            dict(type='PackClip'),
        ],
    ),
)
train_cfg = dict(max_epochs=20)
optim_wrapper = dict(optimizer=dict(lr=3e-3))
param_scheduler = [
    dict(type='LinearLR', start_factor=0.04, end=1, convert_to_iter_based=True),
    dict(type='CosineAnnealingLR', begin=1, eta_min=1e-6, convert_to_iter_based=True),
]
