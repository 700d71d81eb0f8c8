# A3: the method itself.
_base_ = '../p4t_msr_pretrain.py'
