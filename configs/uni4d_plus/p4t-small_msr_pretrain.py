# The recipe of `uni4d_msr`. It reads who performs each video, and never what is performed.
_base_ = [
    '../_base_/models/uni4d_plus_tiny.py',
    '../_base_/schedules/muon_tiny.py',
    '../_base_/default_runtime.py',
]

model = dict(embedder=dict(empty_ball='first'))  # As in the Uni4D recipes for this dataset.

work_dir = 'work_dirs/uni4d_plus_p4t-small_msr_pretrain'

sampling = [dict(type='SamplePoints', num_points=256), dict(type='NormalizePoints', unit=50)]
train_pipeline = [
    dict(type='SpreadFrames', num_frames=24, num_clips=4, trim=0.2, warp=1.65),
    *sampling,
    dict(type='RandomScale', low=0.65, high=1.35),
    dict(type='RandomRotate', degrees=[10, 25, 10]),
    dict(type='RandomShift', distance=0.8),
    dict(type='RandomBend', distance=0.2, extent=1.5),
    dict(type='RandomShear', amount=0.15),
    dict(type='RandomSpeed', factor=1.6),  # Only GATS reads timestamps.
    dict(type='PackClip'),
]
test_pipeline = [
    dict(type='SpreadFrames', num_frames=24, num_clips=2),
    *sampling,
    dict(type='PackClip'),
]

# First each step compares one person's videos. Then clusters bring different people together.
train_dataloader = dict(
    batch_size=20,
    sampler=dict(steps_per_epoch=100, one_group_epochs=9),
    dataset=dict(type='MSRAction3D', split='train', views=2, pipeline=train_pipeline),
)
custom_hooks = [*_base_.custom_hooks, dict(type='ClusterHook', clusters=20, begin=9)]
train_cfg = dict(max_epochs=24, val_interval=4)
default_hooks = dict(logger=dict(interval=50))

# While training, the probes are cross-validated over the training subjects.
val_dataloader = dict(
    batch_size=16,
    dataset=dict(type='MSRAction3D', split='train', test_mode=True, pipeline=test_pipeline),
)
val_evaluator = dict(type='FeatureProbe')
val_cfg = dict()
# `fourdet test` fits them to the training subjects and scores the test subjects.
test_dataloader = dict(
    batch_size=16,
    dataset=dict(type='MSRAction3D', split='all', test_mode=True, pipeline=test_pipeline),
)
test_evaluator = dict(type='FeatureProbe', query_groups=[6, 7, 8, 9, 10])
test_cfg = dict()
