# How MaST-Pre differs from Uni4D. Its two heads read the same mask token.
method = dict(
    mask=dict(type='VideoMask'),
    heads=dict(latent=None, motion=None, clip=None, cardinality=dict(type='CardinalityHead')),
)
