_base_ = 'gats_synthia.py'

_base_.train_dataloader.dataset.pipeline[0].num_frames = 1
_base_.test_dataloader.dataset.pipeline[0].num_frames = 1
