# A1: one token serves both objectives.
_base_ = '../p4t_msr_pretrain.py'

model = dict(heads=dict(latent=dict(query='geometry')))
