# B7: all four losses, the method itself.
_base_ = '../p4t_msr_pretrain.py'
