# The recipe of the shipped `people` encoder.
_base_ = [
    '../_base_/models/people.py',
    '../_base_/datasets/simulated_people.py',
    '../_base_/schedules/muon_tiny.py',
    '../_base_/default_runtime.py',
]
