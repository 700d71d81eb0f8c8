# Action segmentation on HOI4D with P4Transformer, which attends over the frames' maxima.
_base_ = '../pptr/pptr_hoi4d.py'

del _base_.model.backbone.num_groups, _base_.model.backbone.upper_level
model = dict(backbone=dict(type='P4Transformer', per_frame=True))
