# P4Transformer's recipe with GATS, which no paper has pre-trained. The decoder shrinks to match.
_base_ = ['p4t_msr_pretrain.py', '../_base_/encoders/gats.py']

model = dict(
    _base_.pop('encoder'), neck=dict(channels=40, num_heads=2, head_channels=40, mlp_channels=80)
)
