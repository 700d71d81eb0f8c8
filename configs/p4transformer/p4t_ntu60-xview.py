# The cross-view protocol: cameras 2 and 3 train, camera 1 tests.
_base_ = 'p4t_ntu60.py'

train_dataloader = dict(dataset=dict(protocol='cross-view'))
test_dataloader = dict(dataset=dict(protocol='cross-view'))
