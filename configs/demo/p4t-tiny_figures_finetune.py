# Fine-tuning on the synthetic figures. Give --load-from PRETRAINED.pth.
_base_ = [
    '../_base_/models/p4t_tiny.py',
    '../_base_/schedules/muon_tiny.py',
    '../_base_/default_runtime.py',
]

needs_pretrained = True
model = dict(head=dict(type='ClassTokenHead', num_classes=6))
train_dataloader = dict(
    batch_size=16,
    dataset=dict(
        type='SyntheticFigures',
        split='train',
        pipeline=[
            dict(type='SpreadFrames', num_frames=16, num_clips=2, trim=0.25, warp=1.65),
            dict(type='SamplePoints', num_points=128),
            dict(type='NormalizePoints', unit=0.3, center=True),
            dict(type='RandomScale', low=0.65, high=1.35),
            dict(type='RandomRotate', degrees=[10, 25, 10]),
            dict(type='RandomShift', distance=0.8),
            dict(type='RandomSpeed', factor=1.6),  # Only GATS reads timestamps.
            dict(type='PackClip'),
        ],
    ),
)
test_dataloader = dict(
    batch_size=16,
    dataset=dict(
        type='SyntheticFigures',
        split='test',
        test_mode=True,
        pipeline=[
            dict(type='SpreadFrames', num_frames=16, num_clips=2),
            dict(type='SamplePoints', num_points=128),
            dict(type='NormalizePoints', unit=0.3, center=True),
            dict(type='PackClip'),
        ],
    ),
)
test_evaluator = dict(type='VideoAccuracy')
test_cfg = dict()
train_cfg = dict(max_epochs=20)
