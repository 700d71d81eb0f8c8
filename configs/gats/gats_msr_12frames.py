_base_ = 'gats_msr.py'

_base_.train_dataloader.dataset.pipeline[0].num_frames = 12
_base_.test_dataloader.dataset.pipeline[0].num_frames = 12
