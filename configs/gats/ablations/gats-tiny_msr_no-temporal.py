_base_ = '../gats-tiny_msr.py'

model = dict(embedder=dict(temporal_scaling=False))
