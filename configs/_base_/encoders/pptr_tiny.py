# Two runs a frame, since training sees only about four of its anchors.
encoder = dict(backbone=dict(type='PPTr', num_groups=2))
