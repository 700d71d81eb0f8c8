# Our best recipe for a video or two a class. Give --load-from uni4d_msr.
_base_ = [
    '../_base_/models/p4t_tiny.py',
    '../_base_/datasets/msr_tiny_warped.py',
    '../_base_/schedules/muon_tiny.py',
    '../_base_/default_runtime.py',
]

work_dir = 'work_dirs/uni4d_plus_p4t-small_msr_finetune'

needs_pretrained = True
model = dict(
    embedder=dict(min_neighbors=2),  # Even if the encoder was pre-trained without the filter.
    head=dict(type='SegmentPoolHead', hidden_channels=None),
)
train_dataloader = dict(
    sampler=dict(steps_per_epoch=20),
    dataset=dict(
        shots=1,
        pipeline=[
            dict(type='SpreadFrames', num_frames=24, num_clips=4, trim=0.25, warp=1.65),
            dict(type='SamplePoints', num_points=256),
            dict(type='NormalizePoints', unit=50, center=True),
            dict(type='RandomScale', low=0.65, high=1.35),
            dict(type='RandomRotate', degrees=[10, 25, 10]),
            dict(type='RandomShift', distance=0.8),
            dict(type='RandomSpeed', factor=1.6),  # Only GATS reads timestamps.
            dict(type='PackClip'),
        ],
    ),
)

# At the head's rate, so few videos would overwrite what the encoder knows of other people.
optim_wrapper = dict(
    paramwise_cfg=dict(custom_keys=dict(embedder=dict(lr_mult=0.05), backbone=dict(lr_mult=0.05)))
)
train_cfg = dict(max_epochs=15)
