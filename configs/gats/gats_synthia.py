# The U-Net with GATS in the middle: its adapter on the last stage's tubes, then its attention.
_base_ = [
    '../_base_/models/unet_synthia.py',
    '../_base_/datasets/synthia4d.py',
    '../_base_/schedules/sgd_synthia.py',
    '../_base_/default_runtime.py',
]

published = dict(empty_ball='first', reweight=False, normalize_time=False)
adapter = dict(type='GATSEmbedder', frame_interval=0.2, **published)
model = dict(embedder=dict(adapter=adapter), backbone=dict(type='GATS'))
