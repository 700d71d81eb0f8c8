# B5: all but the motion loss.
_base_ = '../p4t_msr_pretrain.py'

model = dict(heads=dict(motion=None))
