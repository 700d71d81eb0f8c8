# The best on MSR-Action3D's held-out subjects: slanted and bent clips, and twice the steps.
_base_ = 'pptr-tiny_msr.py'

_base_.train_dataloader.dataset.pipeline[0].num_clips = 4
_base_.train_dataloader.dataset.pipeline[-1:-1] = [
    dict(type='RandomShear', amount=0.2),
    dict(type='RandomBend', distance=0.2, extent=1.25),
]
