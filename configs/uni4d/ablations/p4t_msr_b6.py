# B6: all but geometry.
_base_ = '../p4t_msr_pretrain.py'

model = dict(heads=dict(geometry=None))
