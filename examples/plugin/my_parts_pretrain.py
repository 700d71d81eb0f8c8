# Every part of my_parts.py in one run, beside Uni4D's latent, motion and global heads.
_base_ = 'my_backbone_pretrain.py'

model = dict(
    embedder=dict(_delete_=True, type='AnchorEmbedder', channels=16, num_anchors=8),
    mask=dict(type='FutureMask', ratio=0.5),
    neck=dict(_delete_=True, type='PooledDecoder'),
    heads=dict(
        geometry=None,  # AnchorEmbedder has no tubes to reconstruct.
        centroid=dict(type='CentroidHead', loss=dict(type='DistanceLoss')),
    ),
)
_base_.train_dataloader.dataset.pipeline.insert(-1, dict(type='CameraShake'))
train_dataloader = dict(dataset=dict(type='DriftingBlobs'))
val_dataloader = dict(dataset=dict(type='DriftingBlobs'))
test_dataloader = dict(dataset=dict(type='DriftingBlobs'))
test_evaluator = dict(query_groups=[4, 5])
