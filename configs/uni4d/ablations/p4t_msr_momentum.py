# The momentum rises over the run.
_base_ = '../p4t_msr_pretrain.py'

_base_.custom_hooks[0].update(momentum=0.995, end_momentum=0.999)
