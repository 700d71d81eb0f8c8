encoder = dict(
    # 24 frames spread over a typical training video lie this many seconds apart.
    embedder=dict(type='GATSEmbedder', frame_interval=0.11),
    backbone=dict(type='GATS', displacement_std=0.02),
)
