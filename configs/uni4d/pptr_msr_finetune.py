# P4Transformer's recipe with PPTr's two levels.
_base_ = ['p4t_msr_finetune.py', '../_base_/encoders/pptr.py']

model = _base_.pop('encoder')
model['backbone']['num_groups'] = 2  # Pre-training sees only 8 anchors a frame.
