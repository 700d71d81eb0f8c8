# The `people` recipe for GPUs: 20 million clips, with more frames and points and a wider model.
# It has not been run to its end. The simulator runs in the data workers, so give it many cores.
_base_ = [
    '../_base_/models/people.py',
    '../_base_/datasets/simulated_people.py',
    '../_base_/schedules/muon_short.py',
    '../_base_/default_runtime.py',
]

model = dict(
    embedder=dict(channels=192, radius=0.4, num_neighbors=16, outlier_radius=0.7),
    backbone=dict(out_channels=512, frame_depth=4, depth=6, head_channels=64),
)
sampling = [dict(type='SamplePoints', num_points=384)]
train_dataloader = dict(
    batch_size=1024,  # Each process compares only its own share.
    sampler=dict(steps_per_epoch=200),
    dataset=dict(
        pixel=0.025,
        pipeline=[
            dict(type='SpreadFrames', num_frames=32, num_clips=4),
            *sampling,
            dict(type='AddFloor', strength=(0, 0.12), probability=0.15),
            dict(type='Occlude', strength=(0, 0.3), probability=0.1),
            dict(type='ThinPoints', strength=(0.2, 0.85), probability=0.1),
            dict(type='AddOutliers', strength=(0, 0.06), probability=0.15),
            dict(type='NormalizeSubject'),
            dict(type='PackClip'),
        ],
    ),
)
test_pipeline = [
    dict(type='SpreadFrames', num_frames=32, num_clips=5),
    *sampling,
    dict(type='NormalizeSubject'),
    dict(type='PackClip'),
]
val_dataloader = dict(dataset=dict(pipeline=test_pipeline))
test_dataloader = dict(dataset=dict(pipeline=test_pipeline))
train_cfg = dict(max_epochs=100)
optim_wrapper = dict(optimizer=dict(lr=1.5e-3))
default_hooks = dict(logger=dict(interval=100))
