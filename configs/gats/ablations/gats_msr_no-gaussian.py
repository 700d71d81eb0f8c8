_base_ = '../gats_msr.py'

model = dict(embedder=dict(gaussian=False))
