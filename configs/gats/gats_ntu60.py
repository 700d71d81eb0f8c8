# GATS on NTU RGB+D 60, cross-subject. The paper states no widths, so they are PST-Transformer's.
_base_ = '../pst_transformer/pst_ntu60.py'

model = dict(embedder=dict(type='GATSEmbedder', frame_interval=2 / 30), backbone=dict(type='GATS'))
param_scheduler = [dict(type='CosineAnnealingLR')]
