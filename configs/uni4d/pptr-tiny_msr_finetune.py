# P4Transformer's recipe with PPTr's two levels.
_base_ = ['p4t-tiny_msr_finetune.py', '../_base_/encoders/pptr_tiny.py']

model = _base_.pop('encoder')
optim_wrapper = dict(optimizer=dict(lr=1.5e-3))  # At P4Transformer's rate it stalls.
