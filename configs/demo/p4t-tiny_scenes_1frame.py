# The same model on single frames, in which a sliding crate looks like a standing one.
_base_ = 'p4t-tiny_scenes.py'

_base_.train_dataloader.dataset.pipeline[0].num_frames = 1
_base_.test_dataloader.dataset.pipeline[0].num_frames = 1
