# GATS on MSR-Action3D at 24 frames, on the paper's schedule. The model is our reconstruction.
_base_ = ['../p4transformer/p4t_msr.py', '../_base_/encoders/gats.py']

model = dict(_base_.pop('encoder'), head=dict(hidden_channels=160))
