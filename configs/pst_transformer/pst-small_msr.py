# Our best recipe for MSR-Action3D on a CPU.
_base_ = 'pst-tiny_msr.py'

_base_.train_dataloader.dataset.pipeline[0].warp = 1.65
_base_.train_dataloader.dataset.pipeline.insert(-1, dict(type='RandomShear', amount=0.2))
train_dataloader = dict(sampler=dict(steps_per_epoch=100))
optim_wrapper = dict(optimizer=dict(type='MuonAdamW'))
train_cfg = dict(max_epochs=30)
