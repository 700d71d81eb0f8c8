# An encoder file says how a backbone differs from P4Transformer. Add it to the bases of any
# P4Transformer recipe, and write: model = _base_.pop('encoder')
encoder = dict(
    embedder=dict(channels=80, radius=0.3, position=False),
    backbone=dict(type='PSTTransformer', num_heads=2, head_channels=40, mlp_channels=160),
)
