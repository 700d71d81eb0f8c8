# From a pre-training on NTU to NvGesture, as in the paper. Its pipeline is nearly SHREC'17's.
_base_ = [
    '../_base_/models/uni4d_ntu.py',
    '../_base_/datasets/shrec28.py',
    '../_base_/schedules/adamw_cosine.py',
    '../_base_/default_runtime.py',
]

for _loader in (_base_.train_dataloader, _base_.test_dataloader):
    _loader.dataset.type = 'NvGesture'
    _loader.dataset.pipeline[1].num_points = 512
    _loader.dataset.pipeline[2].unit = [160, 120, 'half-range']
del _loader

# The spatial stride is unpublished. This one gives 32 anchors a frame, as on SHREC'17.
model = dict(embedder=dict(num_neighbors=16, spatial_stride=16), head=dict(num_classes=25))
