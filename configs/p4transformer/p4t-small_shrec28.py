# Our best recipe for SHREC'17 on a CPU, and that of the shipped `shrec28` weights. Convolutions
# over the frames follow one attention block. It also trains on hands that were cut out badly.
_base_ = [
    '../_base_/models/p4t_tiny.py',
    '../_base_/datasets/shrec28_tiny.py',
    '../_base_/schedules/muon_tiny.py',
    '../_base_/default_runtime.py',
]

model = dict(
    embedder=dict(outlier_radius=0.8),
    mask=dict(type='FrameMask', ratio=0.5),
    backbone=dict(depth=1),
    neck=dict(type='TemporalConvNeck', hidden_channels=128, norm=True),
    head=dict(num_classes=28),
)
train_dataloader = dict(
    dataset=dict(
        pipeline=[
            dict(type='SpreadFrames', num_frames=16, num_clips=1, trim=0.15, warp=1.65),
            dict(type='SamplePoints', num_points=256),
            # Before the centring, which they disturb in a real recording too.
            dict(type='CropSide', strength=(0, 0.1), probability=0.15),
            dict(type='AddFloor', strength=(0, 0.1), probability=0.15),
            dict(type='AddOutliers', strength=(0, 0.08), probability=0.3),
            dict(type='NormalizePoints', unit=30, center=True),
            dict(type='RandomScale', low=0.8, high=1.2),
            dict(type='RandomRotate', degrees=[15, 15, 15]),
            dict(type='RandomShift', distance=0.8),
            dict(type='RandomSpeed', factor=1.6),  # Only GATS reads timestamps.
            dict(type='RandomShear', amount=0.15),
            dict(type='PackClip'),
        ],
    ),
)
optim_wrapper = dict(optimizer=dict(lr=3e-3))
train_cfg = dict(max_epochs=60)
