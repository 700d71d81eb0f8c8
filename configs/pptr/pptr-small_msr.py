# The best on MSR-Action3D's held-out subjects, and the recipe of the shipped `msr` weights. It is
# pptr-tiny_msr with twice the steps, on clips that are slanted, bent and cut out badly.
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
    dataset=dict(
        pipeline=[
            dict(type='SpreadFrames', num_frames=24, num_clips=4, trim=0.25, warp=1.65),
            dict(type='SamplePoints', num_points=256),
            # Before the centring, which they disturb in a real recording too.
            dict(type='CropSide', strength=(0, 0.15), probability=0.2),
            dict(type='AddFloor', strength=(0, 0.15), probability=0.25),
            dict(type='AddOutliers', strength=(0, 0.08), probability=0.3),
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
optim_wrapper = dict(optimizer=dict(lr=2e-3))
