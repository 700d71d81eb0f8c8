# The recipe of `uni4d_radar`: gestures of one mHomeGes class must agree too.
_base_ = 'p4t-tiny_radar_pretrain.py'

model = dict(
    heads=dict(agreement=dict(use_labels=True, hidden_channels=None, loss=dict(temperature=0.1)))
)
