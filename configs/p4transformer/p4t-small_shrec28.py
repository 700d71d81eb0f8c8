# Our best recipe for SHREC'17 on a CPU. Convolutions over the frames follow one attention block.
_base_ = 'p4t-tiny_shrec28.py'

model = dict(
    backbone=dict(depth=1), neck=dict(type='TemporalConvNeck', hidden_channels=128, norm=True)
)
_base_.train_dataloader.dataset.pipeline.insert(-1, dict(type='RandomShear', amount=0.15))
train_cfg = dict(max_epochs=60)
