# SHREC'17 with 28 classes for CPUs, in the camera's coordinates. The unit is in millimetres.
_base_ = 'msr_tiny.py'

for _loader in (_base_.train_dataloader, _base_.test_dataloader):
    _loader.dataset.update(type='SHREC17', num_classes=28, coordinates='metric')
    _loader.dataset.pipeline[0].num_frames = 16
    _loader.dataset.pipeline[2].unit = 30
del _loader

_base_.train_dataloader.dataset.pipeline[0].update(num_clips=1, trim=0.15)
_base_.train_dataloader.dataset.pipeline[3].update(low=0.8, high=1.2)
_base_.train_dataloader.dataset.pipeline[4].degrees = [15, 15, 15]
