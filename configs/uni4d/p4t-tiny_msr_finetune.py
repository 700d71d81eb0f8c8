# Fine-tuning on a CPU, with the from-scratch recipe. Give --load-from PRETRAINED.pth.
_base_ = '../p4transformer/p4t-tiny_msr.py'

needs_pretrained = True
model = dict(head=dict(type='ClassTokenHead'))
