# pptr-small_msr's model on the published clips: every window of 24 consecutive frames.
_base_ = [
    '../_base_/models/p4t_tiny.py',
    '../_base_/datasets/msr_tiny_warped.py',
    '../_base_/schedules/muon_tiny.py',
    '../_base_/default_runtime.py',
]

model = dict(
    embedder=dict(temporal_stride=2),
    mask=None,
    backbone=dict(type='PPTr', num_groups=8, depth=1),
)
train_dataloader = dict(
    sampler=dict(steps_per_epoch=67),  # As many as pptr-small_msr takes.
    dataset=dict(
        pipeline=[
            dict(type='WindowFrames', num_frames=24, short_videos='stretch'),
            dict(type='SamplePoints', num_points=256),
            dict(type='NormalizePoints', unit=50, center=True),
            dict(type='RandomScale', low=0.65, high=1.35),
            dict(type='RandomRotate', degrees=[10, 25, 10]),
            dict(type='RandomShift', distance=0.8),
            dict(type='RandomSpeed', factor=1.6),  # Only GATS reads timestamps.
            dict(type='RandomShear', amount=0.2),
            dict(type='RandomBend', distance=0.2, extent=1.25),
            dict(type='PackClip'),
        ],
    ),
)
test_dataloader = dict(
    dataset=dict(
        pipeline=[
            dict(type='WindowFrames', num_frames=24, short_videos='stretch'),
            dict(type='SamplePoints', num_points=256),
            dict(type='NormalizePoints', unit=50, center=True),
            dict(type='PackClip'),
        ],
    ),
)
optim_wrapper = dict(optimizer=dict(lr=2e-3))
