# B2: the latent loss alone.
_base_ = '../p4t_msr_pretrain.py'

model = dict(heads=dict(geometry=None, motion=None, clip=None))
