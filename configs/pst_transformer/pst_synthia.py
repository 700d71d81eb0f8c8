# The U-Net with PST-Transformer in the middle.
_base_ = '../p4transformer/p4t_synthia.py'

model = dict(backbone=dict(type='PSTTransformer'))
