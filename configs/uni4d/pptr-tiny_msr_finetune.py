# Fine-tuning PPTr on a CPU, with its pre-training's primitives. Give --load-from PRETRAINED.pth.
_base_ = '../pptr/pptr-tiny_msr.py'

needs_pretrained = True
model = dict(backbone=dict(num_groups=2), head=dict(type='ClassTokenHead'))
