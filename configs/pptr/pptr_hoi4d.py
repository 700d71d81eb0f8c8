# Action segmentation on HOI4D with PPTr, from scratch, as released.
_base_ = [
    '../_base_/models/pptr_hoi4d.py',
    '../_base_/datasets/hoi4d.py',
    '../_base_/schedules/sgd_steps.py',
    '../_base_/default_runtime.py',
]

optim_wrapper = dict(optimizer=dict(lr=0.05))
_base_.param_scheduler[0].end = 5
_base_.param_scheduler[1].update(milestones=[20, 35], gamma=0.5)
