# GATS on MSR-Action3D, from scratch, in minutes on a CPU.
_base_ = ['../p4transformer/p4t-tiny_msr.py', '../_base_/encoders/gats_tiny.py']

model = _base_.pop('encoder')
