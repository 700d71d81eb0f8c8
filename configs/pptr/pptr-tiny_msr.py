# PPTr for CPUs. Unlike the released MSR model, it keeps the position layer.
_base_ = ['../p4transformer/p4t-tiny_msr.py', '../_base_/encoders/pptr_tiny.py']

model = dict(_base_.pop('encoder'), mask=None)
optim_wrapper = dict(optimizer=dict(lr=2e-3))  # With AdamW, twice this rate stalls.
