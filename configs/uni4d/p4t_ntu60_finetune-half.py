# Fine-tuning with half of each class's labelled videos. Any share and seed may be given.
_base_ = 'p4t_ntu60_finetune.py'

train_dataloader = dict(dataset=dict(share=0.5, subset_seed=0))
