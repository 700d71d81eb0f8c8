# Action segmentation with PPTr on a CPU, on sequences constructed from MSR-Action3D.
_base_ = [
    '../_base_/models/pptr_frames_tiny.py',
    '../_base_/datasets/msr_joined_tiny.py',
    '../_base_/schedules/adamw_tiny.py',
    '../_base_/default_runtime.py',
]

optim_wrapper = dict(optimizer=dict(lr=2e-3), clip_grad=dict(max_norm=1.0))
train_cfg = dict(max_epochs=100)
