# Constructed data for action segmentation: MSR-Action3D videos of one subject, end to end.
# A clip is a window of such a sequence, and the metric stitches the windows together.
_base_ = 'msr_tiny.py'

for _loader in (_base_.train_dataloader, _base_.test_dataloader):
    _loader.dataset.update(type='JoinedVideos', source=dict(type='MSRAction3D'))
    _loader.dataset.pipeline[0] = dict(type='WindowFrames', num_frames=32, stride=2)
del _loader

train_dataloader = dict(sampler=dict(steps_per_epoch=64), dataset=dict(orders=20))
_base_.test_dataloader.dataset.pipeline[0].update(step=8, cover=True)
test_evaluator = dict(type='ActionSegmentation')
