# MaST-Pre for CPUs. Fine-tune it with uni4d/p4t-tiny_msr_finetune.
_base_ = ['../uni4d/p4t-tiny_msr_pretrain.py', '../_base_/mast_pre.py']

model = _base_.pop('method')
custom_hooks = [dict(type='ValidateFirstHook')]
