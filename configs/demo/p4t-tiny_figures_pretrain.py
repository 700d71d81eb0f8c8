# Uni4D on generated figures: synthetic data that needs no download.
_base_ = '../uni4d/p4t-tiny_msr_pretrain.py'

for _loader in (_base_.train_dataloader, _base_.val_dataloader, _base_.test_dataloader):
    _loader.dataset.type = 'SyntheticFigures'
    _loader.dataset.pipeline[0].update(num_frames=16, num_clips=2)
    _loader.dataset.pipeline[1].num_points = 128
    _loader.dataset.pipeline[2].unit = 0.3
del _loader

test_evaluator = dict(query_groups=[9, 10, 11, 12])
train_cfg = dict(max_epochs=16, val_interval=4)
