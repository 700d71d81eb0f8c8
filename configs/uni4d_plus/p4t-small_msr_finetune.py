# Our best recipe for a video or two a class. Give --load-from uni4d_msr.
_base_ = '../uni4d/p4t-small_msr_finetune.py'

work_dir = 'work_dirs/uni4d_plus_p4t-small_msr_finetune'

# At the head's rate, so few videos would overwrite what the encoder knows of other people.
optim_wrapper = dict(
    paramwise_cfg=dict(custom_keys=dict(embedder=dict(lr_mult=0.05), backbone=dict(lr_mult=0.05)))
)
train_cfg = dict(max_epochs=15)
