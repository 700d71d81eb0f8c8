# Fine-tuning PPTr for action segmentation, as in the paper. Give --load-from PRETRAINED.pth.
_base_ = '../pptr/pptr_hoi4d.py'

needs_pretrained = True
model = dict(embedder=dict(channels=1024), backbone=dict(final_norm=True))
_base_.param_scheduler[1] = dict(type='CosineAnnealingLR', begin=5)
