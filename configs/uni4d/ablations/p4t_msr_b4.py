# B4: all but the global loss.
_base_ = '../p4t_msr_pretrain.py'

model = dict(heads=dict(clip=None))
