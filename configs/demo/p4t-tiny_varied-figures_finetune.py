# Fine-tuning on five synthetic videos a class. Give --load-from PRETRAINED.pth.
_base_ = [
    '../_base_/models/p4t_tiny.py',
    '../_base_/datasets/varied_figures.py',
    '../_base_/schedules/muon_tiny.py',
    '../_base_/default_runtime.py',
]

needs_pretrained = True
model = dict(head=dict(num_classes=6, hidden_channels=None))
train_dataloader = dict(dataset=dict(shots=5))
train_cfg = dict(max_epochs=6)
default_hooks = dict(logger=dict(interval=50))
