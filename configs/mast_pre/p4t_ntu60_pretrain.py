# MaST-Pre on NTU RGB+D 60, as published. Fine-tune it with uni4d/p4t_ntu60_finetune.
_base_ = ['../uni4d/p4t_ntu60_pretrain.py', '../_base_/mast_pre.py']

model = _base_.pop('method')
custom_hooks = []
train_dataloader = dict(batch_size=128)
train_cfg = dict(max_epochs=200)
optim_wrapper = dict(optimizer=dict(lr=1e-3))
_base_.param_scheduler[0].start_factor = 1e-6 / 1e-3
work_dir = 'work_dirs/mast_pre_p4t_ntu60_pretrain'  # Uni4D's recipe has the same file name.
