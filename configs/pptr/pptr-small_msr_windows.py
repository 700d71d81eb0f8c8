# The same on the published clips: every window of 24 consecutive frames.
_base_ = 'pptr-small_msr.py'

for _loader in (_base_.train_dataloader, _base_.test_dataloader):
    _loader.dataset.pipeline[0] = dict(type='WindowFrames', num_frames=24, short_videos='stretch')
del _loader
train_dataloader = dict(sampler=dict(steps_per_epoch=67))  # As many steps as its base.
