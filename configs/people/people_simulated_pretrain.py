# The recipe of the shipped `people` encoder.
_base_ = [
    '../_base_/models/people.py',
    '../_base_/datasets/simulated_people.py',
    '../_base_/schedules/muon_tiny.py',
    '../_base_/default_runtime.py',
]

test_dataloader = dict(
    batch_size=16,
    dataset=dict(type='MSRAction3D', split='train', test_mode=True, pipeline=_base_.test_pipeline),
)
test_evaluator = dict(type='FeatureProbe')
test_cfg = dict()
