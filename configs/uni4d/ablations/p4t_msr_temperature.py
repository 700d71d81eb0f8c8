# The temperature rises over the run.
_base_ = '../p4t_msr_pretrain.py'

_base_.custom_hooks.append(dict(type='TemperatureHook', start=0.05, end=0.1))
