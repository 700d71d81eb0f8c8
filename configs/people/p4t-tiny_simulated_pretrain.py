# A short pre-training of P4Transformer on simulated people.
_base_ = [
    '../_base_/models/simulated_tiny.py',
    '../_base_/datasets/simulated_people.py',
    '../_base_/schedules/muon_tiny.py',
    '../_base_/default_runtime.py',
]


train_dataloader = dict(batch_size=32, sampler=dict(steps_per_epoch=45), dataset=dict(actions=2))
train_cfg = dict(max_epochs=20)
