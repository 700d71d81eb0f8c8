# A video or two a class, with the whole model trained at one rate. Give --load-from PRETRAINED.pth.
_base_ = '../p4transformer/p4t-tiny_msr.py'

needs_pretrained = True
model = dict(head=dict(type='SegmentPoolHead', hidden_channels=None))
_base_.train_dataloader.dataset.pipeline[0].num_clips = 4
train_dataloader = dict(sampler=dict(steps_per_epoch=20), dataset=dict(shots=1))
train_cfg = dict(max_epochs=45)
