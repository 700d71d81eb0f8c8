# PPTr on MSR-Action3D. We know no published recipe, so sizes and schedule are P4Transformer's.
_base_ = ['../p4transformer/p4t_msr.py', '../_base_/encoders/pptr.py']

model = dict(_base_.pop('encoder'), embedder=dict(position=False))
