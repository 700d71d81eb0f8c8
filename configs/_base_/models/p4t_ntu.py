# The P4Transformer classifier at its published NTU size.
_base_ = 'p4t.py'

model = dict(
    embedder=dict(radius=0.1),
    backbone=dict(depth=10, head_channels=256, dropout=0.05),
    head=dict(num_classes=60, dropout=0.5),
)
