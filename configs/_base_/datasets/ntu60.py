# NTU RGB+D 60, cross-subject, as published: windows of every second frame, in the unit ball.
_base_ = 'msr.py'

for _loader in (_base_.train_dataloader, _base_.test_dataloader):
    _loader.dataset.update(type='NTU60', protocol='cross-subject')
    _loader.dataset.pipeline[0].update(stride=2, step=2)
    _loader.dataset.pipeline[2].update(unit=None, center=True)
del _loader

train_dataloader = dict(batch_size=24)
