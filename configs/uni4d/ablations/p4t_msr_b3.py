# B3: geometry and the latent loss. B3 to B5 are read from the paper's prose.
_base_ = '../p4t_msr_pretrain.py'

model = dict(heads=dict(motion=None, clip=None))
