# Uni4D, unchanged, on a backbone of one's own.
_base_ = '../../configs/demo/p4t-tiny_figures_pretrain.py'

custom_imports = dict(imports=['my_parts'])
model = dict(backbone=dict(_delete_=True, type='RecurrentBackbone'))
