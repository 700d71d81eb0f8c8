# PST-Transformer's best on held-out subjects: fuller tubes, spliced clips and longer training.
_base_ = 'pst-tiny_msr.py'

model = dict(embedder=dict(num_neighbors=32, spatial_stride=32), mask=dict(ratio=0.5), splice=0.5)
for _loader in (_base_.train_dataloader, _base_.test_dataloader):
    _loader.dataset.pipeline[1].num_points = 512
del _loader

_base_.train_dataloader.dataset.pipeline[0].num_clips = 4
_base_.train_dataloader.dataset.pipeline.insert(-1, dict(type='RandomShear', amount=0.2))
_base_.test_dataloader.dataset.pipeline[0].num_clips = 10
train_dataloader = dict(sampler=dict(steps_per_epoch=100))
train_cfg = dict(max_epochs=90)
