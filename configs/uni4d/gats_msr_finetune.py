# P4Transformer's recipe with GATS, which no paper has pre-trained.
_base_ = ['p4t_msr_finetune.py', '../_base_/encoders/gats.py']

model = _base_.pop('encoder')
