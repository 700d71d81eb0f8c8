# PPTr as in its paper: the primitives are planes fitted to each frame.
_base_ = 'pptr_msr.py'

model = dict(embedder=dict(planes=dict(num_planes=8, threshold=0.02)))
