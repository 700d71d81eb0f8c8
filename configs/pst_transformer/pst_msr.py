# PST-Transformer on MSR-Action3D, from scratch, as published.
_base_ = ['../p4transformer/p4t_msr.py', '../_base_/encoders/pst.py']

model = dict(_base_.pop('encoder'), head=dict(hidden_channels=160))
