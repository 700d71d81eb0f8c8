# gats_synthia on single frames.
_base_ = [
    '../_base_/models/unet_synthia.py',
    '../_base_/datasets/synthia4d_1frame.py',
    '../_base_/schedules/sgd_synthia.py',
    '../_base_/default_runtime.py',
]

model = dict(
    embedder=dict(
        adapter=dict(
            type='GATSEmbedder',
            frame_interval=0.2,
            empty_ball='first',
            reweight=False,
            normalize_time=False,
        )
    ),
    backbone=dict(type='GATS'),
)
