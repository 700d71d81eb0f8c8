# A0: geometry alone.
_base_ = '../p4t_msr_pretrain.py'

model = dict(heads=dict(latent=None, motion=None, clip=None))
