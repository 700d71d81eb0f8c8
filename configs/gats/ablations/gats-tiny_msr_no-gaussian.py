_base_ = '../gats-tiny_msr.py'

model = dict(embedder=dict(gaussian=False))
