# The U-Net with GATS in the middle: its adapter on the last stage's tubes, then its attention.
_base_ = '../p4transformer/p4t_synthia.py'

model = dict(
    embedder=dict(adapter=dict(type='GATSEmbedder', frame_interval=0.2)), backbone=dict(type='GATS')
)
