# gats_msr on windows of 20 frames.
_base_ = [
    '../_base_/models/gats.py',
    '../_base_/datasets/msr.py',
    '../_base_/schedules/sgd_steps.py',
    '../_base_/default_runtime.py',
]

train_dataloader = dict(
    dataset=dict(
        pipeline=[
            dict(type='WindowFrames', num_frames=20, short_videos='drop'),
            dict(type='SamplePoints', num_points=2048, systematic=False),
            dict(type='NormalizePoints', unit=300, center=False),
            dict(type='RandomScale', low=0.9, high=1.1),
            dict(type='PackClip'),
        ],
    ),
)
test_dataloader = dict(
    dataset=dict(
        pipeline=[
            dict(type='WindowFrames', num_frames=20, short_videos='stretch'),
            dict(type='SamplePoints', num_points=2048, systematic=False),
            dict(type='NormalizePoints', unit=300, center=False),
            dict(type='PackClip'),
        ],
    ),
)
