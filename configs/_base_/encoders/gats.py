# The paper states no widths, so these are PST-Transformer's.
_base_ = 'pst.py'

encoder = dict(
    embedder=dict(type='GATSEmbedder', frame_interval=1 / 15),
    backbone=dict(type='GATS'),
)
