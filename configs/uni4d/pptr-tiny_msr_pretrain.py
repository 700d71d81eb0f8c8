# P4Transformer's recipe with PPTr's two levels.
_base_ = ['p4t-tiny_msr_pretrain.py', '../_base_/encoders/pptr_tiny.py']

model = _base_.pop('encoder')
model['backbone']['num_groups'] = 2  # The encoder sees only four anchors of a frame.
