# Pre-trains the plugin's backbone with Uni4D.
_base_ = 'fourdet::demo/p4t-tiny_figures_pretrain.py'

custom_imports = dict(imports=['my_parts'])
model = dict(backbone=dict(_delete_=True, type='RecurrentBackbone'))
