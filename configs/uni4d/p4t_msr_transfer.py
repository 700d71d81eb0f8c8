# From a pre-training on NTU to MSR-Action3D, on the MSR fine-tuning recipe.
_base_ = [
    '../_base_/models/uni4d_ntu.py',
    '../_base_/datasets/msr.py',
    '../_base_/schedules/adamw_cosine.py',
    '../_base_/default_runtime.py',
]

model = dict(embedder=dict(radius=0.7), head=dict(num_classes=20, dropout=0.0))
train_dataloader = dict(batch_size=48)
