# The PPTr action segmenter for CPUs.
_base_ = 'p4t_tiny.py'

model = dict(
    type='ActionSegmenter',
    embedder=dict(temporal_stride=2),
    mask=None,
    backbone=dict(type='PPTr', num_groups=8, depth=1, upper_level='frames'),
    neck=dict(type='TemporalConvNeck'),
    head=dict(type='FrameHead'),
)
