default_scope = 'fourdet'
default_hooks = dict(
    logger=dict(type='LoggerHook', interval=20),
    checkpoint=dict(
        type='CheckpointHook',  # Saves every ten minutes, and on a CPU after every epoch too.
        max_keep_ckpts=2,
        greater_keys=['accuracy/', 'probe/', '_seg/'],
    ),
)
env_cfg = dict(dist_cfg=dict(backend='nccl'))  # Without a GPU the Runner takes gloo.
randomness = dict(seed=0)
log_level = 'INFO'
load_from = None
resume = False
