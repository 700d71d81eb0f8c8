# A2: a decoder for each token.
_base_ = '../p4t_msr_pretrain.py'

model = dict(neck=dict(shared=False))
