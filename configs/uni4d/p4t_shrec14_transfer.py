# SHREC'17's 14 gestures, whichever fingers make them.
_base_ = 'p4t_shrec28_transfer.py'

model = dict(head=dict(num_classes=14))
train_dataloader = dict(dataset=dict(num_classes=14))
test_dataloader = dict(dataset=dict(num_classes=14))
