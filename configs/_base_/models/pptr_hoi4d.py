# The PPTr action segmenter, as released for HOI4D.
_base_ = 'p4t.py'

model = dict(
    type='ActionSegmenter',
    embedder=dict(channels=2048, radius=0.9, temporal_stride=1),
    backbone=dict(type='PPTr', num_groups=8, upper_level='frames', mlp_channels=1024),
    head=dict(type='FrameHead', num_classes=19, hidden_channels=1024),
)
