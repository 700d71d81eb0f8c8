# P4Transformer's recipe with GATS.
_base_ = ['p4t-tiny_msr_pretrain.py', '../_base_/encoders/gats_tiny.py']

model = _base_.pop('encoder')
