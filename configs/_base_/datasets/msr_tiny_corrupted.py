# msr_tiny_warped.py with slanted and bent clips, some of which are partly hidden or have outliers.
# The small unit makes a person about 6 tall, so that space weighs as much as time in frames.
train_dataloader = dict(
    batch_size=16,
    dataset=dict(
        type='MSRAction3D',
        split='train',
        pipeline=[
            dict(type='SpreadFrames', num_frames=24, num_clips=4, trim=0.25, warp=1.65),
            dict(type='SamplePoints', num_points=256),
            dict(type='NormalizePoints', unit=50, center=True),
            dict(type='RandomScale', low=0.65, high=1.35),
            dict(type='RandomRotate', degrees=[10, 25, 10]),
            dict(type='RandomShift', distance=0.8),
            dict(type='RandomSpeed', factor=1.6),  # Only GATS reads timestamps.
            dict(type='RandomShear', amount=0.15),
            dict(type='RandomBend', distance=0.2, extent=1.25),
            dict(type='Occlude', strength=(0.1, 0.6), probability=0.25),
            dict(type='AddOutliers', strength=(0, 0.1), probability=0.25),
            dict(type='PackClip'),
        ],
    ),
)
test_dataloader = dict(
    batch_size=16,
    dataset=dict(
        type='MSRAction3D',
        split='test',
        test_mode=True,
        pipeline=[
            dict(type='SpreadFrames', num_frames=24, num_clips=5),
            dict(type='SamplePoints', num_points=256),
            dict(type='NormalizePoints', unit=50, center=True),
            dict(type='PackClip'),
        ],
    ),
)
test_evaluator = dict(type='VideoAccuracy')
test_cfg = dict()
