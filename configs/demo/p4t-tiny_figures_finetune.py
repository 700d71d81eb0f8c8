# Fine-tuning on the synthetic figures. Give --load-from PRETRAINED.pth.
_base_ = '../uni4d/p4t-tiny_msr_finetune.py'

for _loader in (_base_.train_dataloader, _base_.test_dataloader):
    _loader.dataset.type = 'SyntheticFigures'
    _loader.dataset.pipeline[0].update(num_frames=16, num_clips=2)
    _loader.dataset.pipeline[1].num_points = 128
    _loader.dataset.pipeline[2].unit = 0.3
del _loader

model = dict(head=dict(num_classes=6))
train_cfg = dict(max_epochs=20)
