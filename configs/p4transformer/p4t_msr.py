# P4Transformer on MSR-Action3D, from scratch, as published.
_base_ = [
    '../_base_/models/p4t.py',
    '../_base_/datasets/msr.py',
    '../_base_/schedules/sgd_steps.py',
    '../_base_/default_runtime.py',
]
