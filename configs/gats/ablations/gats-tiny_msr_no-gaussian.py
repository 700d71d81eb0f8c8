# gats-tiny_msr without the Gaussian convolution.
_base_ = [
    '../../_base_/models/p4t_tiny.py',
    '../../_base_/datasets/msr_tiny_corrupted.py',
    '../../_base_/schedules/muon_tiny.py',
    '../../_base_/default_runtime.py',
]

model = dict(
    # 24 frames spread over a typical training video lie this many seconds apart.
    embedder=dict(type='GATSEmbedder', temporal_stride=2, frame_interval=0.11, gaussian=False),
    mask=dict(ratio=0.5),
    backbone=dict(type='GATS', displacement_std=0.02),
)
optim_wrapper = dict(optimizer=dict(lr=2e-3))
