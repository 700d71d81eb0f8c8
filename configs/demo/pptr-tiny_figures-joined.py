# Action segmentation of generated figures, joined end to end: synthetic data with no download.
_base_ = '../pptr/pptr-tiny_msr-joined.py'

for _loader in (_base_.train_dataloader, _base_.test_dataloader):
    _loader.dataset.source.type = 'SyntheticFigures'
    _loader.dataset.pipeline[0].stride = 1
    _loader.dataset.pipeline[1].num_points = 128
    _loader.dataset.pipeline[2].unit = 0.3
del _loader

model = dict(backbone=dict(num_groups=4), head=dict(num_classes=6))
train_cfg = dict(max_epochs=12)
