# Milder augmentation than in supervised training gives better probes.
_base_ = 'msr_tiny.py'

_base_.train_dataloader.dataset.pipeline[0].trim = 0.2
_base_.train_dataloader.dataset.pipeline[3].update(low=0.85, high=1.15)
_base_.train_dataloader.dataset.pipeline[4].degrees = [0, 10, 0]
_base_.train_dataloader.dataset.pipeline[5].distance = 0.4
_base_.test_dataloader.dataset.pipeline[0].num_clips = 2
