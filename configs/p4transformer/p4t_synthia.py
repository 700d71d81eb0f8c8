# Semantic segmentation of Synthia 4D with P4Transformer's U-Net, from 3 frames.
_base_ = [
    '../_base_/models/unet.py',
    '../_base_/datasets/synthia4d.py',
    '../_base_/schedules/sgd_steps.py',
    '../_base_/default_runtime.py',
]

# 1 / ln(1.2 + a class's share of the points), over the smallest of these.
_weights = [1.0, 1.245, 1.758, 2.324, 1.895, 2.452, 2.288, 2.608, 2.595, 2.629, 2.37, 2.624]
model = dict(head=dict(loss=dict(class_weights=_weights)))
del _weights

train_cfg = dict(max_epochs=150)
_base_.param_scheduler[1].milestones = [50, 80, 100]
