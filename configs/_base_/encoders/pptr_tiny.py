# Half the anchor frames and one block a level pay for training on every token. With three
# quarters dropped, as the other backbones have it, too few of a primitive's anchors are left.
encoder = dict(
    embedder=dict(temporal_stride=2),
    backbone=dict(type='PPTr', num_groups=8, depth=1),
)
