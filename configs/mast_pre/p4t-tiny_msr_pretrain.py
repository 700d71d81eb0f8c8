# MaST-Pre for CPUs. Fine-tune it with uni4d/p4t-tiny_msr_finetune.
_base_ = ['../uni4d/p4t-tiny_msr_pretrain.py', '../_base_/mast_pre.py']

model = _base_.pop('method')
custom_hooks = [dict(type='ValidateFirstHook')]
work_dir = 'work_dirs/mast_pre_p4t-tiny_msr_pretrain'  # Uni4D's recipe has the same file name.
