# MaST-Pre on Uni4D's MSR schedule. Fine-tune it with uni4d/p4t_msr_finetune.
_base_ = ['../uni4d/p4t_msr_pretrain.py', '../_base_/mast_pre.py']

model = _base_.pop('method')
custom_hooks = []
work_dir = 'work_dirs/mast_pre_p4t_msr_pretrain'  # Uni4D's recipe has the same file name.
