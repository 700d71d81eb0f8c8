# The classifier that a pre-training on NTU is fine-tuned as. Give --load-from PRETRAINED.pth.
_base_ = 'p4t_ntu.py'

needs_pretrained = True
model = dict(backbone=dict(final_norm=True), head=dict(type='ClassTokenHead', hidden_channels=256))
