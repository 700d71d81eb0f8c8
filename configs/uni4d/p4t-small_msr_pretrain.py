# Longer pre-training, which fine-tunes better and probes worse.
_base_ = 'p4t-tiny_msr_pretrain.py'

train_cfg = dict(max_epochs=50)
