# gats_synthia on single frames.
_base_ = [
    '../_base_/models/unet_synthia.py',
    '../_base_/datasets/synthia4d_1frame.py',
    '../_base_/schedules/sgd_synthia.py',
    '../_base_/default_runtime.py',
]

published = dict(empty_ball='first', reweight=False, normalize_time=False)
adapter = dict(type='GATSEmbedder', frame_interval=0.2, **published)
model = dict(embedder=dict(adapter=adapter), backbone=dict(type='GATS'))
