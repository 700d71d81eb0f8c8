# PPTr for CPUs. Unlike the released MSR model, it keeps the position layer.
_base_ = ['../p4transformer/p4t-tiny_msr.py', '../_base_/encoders/pptr.py']

model = _base_.pop('encoder')
