# As released for MSR: runs of anchors as primitives, all of which reach the upper level.
encoder = dict(backbone=dict(type='PPTr', num_groups=8, upper_level='primitives'))
