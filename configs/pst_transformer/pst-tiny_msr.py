# PST-Transformer for CPUs. Unlike the published model, it keeps the position layer.
_base_ = '../p4transformer/p4t-tiny_msr.py'

model = dict(backbone=dict(type='PSTTransformer', displacement_std=0.02))
