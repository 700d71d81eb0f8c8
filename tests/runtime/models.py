"""Tiny untrained models of each task, with recordings that `fourdet test` can score."""

import copy

import numpy as np
import torch
from mmengine.config import Config
from mmengine.dataset import default_collate

from fourdet.checkpoint import describe_model
from fourdet.registry import DATASETS, MODELS
from tests.stored.write_files import ENCODER
from tests.stored.write_files import MODELS as STORED

FRAMES, FPS = 12, 10
_SPREAD = {'type': 'SpreadFrames', 'num_frames': 4, 'num_clips': 3}
_PRETEXT = {
    'type': 'MaskedPretrainer',
    **ENCODER,
    'mask': {'type': 'FrameMask'},
    'neck': None,
    'heads': {'spread': {'type': 'TokenSpreadHead'}},
}
# By task: the model, its frame sampler and its metric.
TASKS = {
    'classification': (
        {'type': 'Classifier', **ENCODER, 'head': {'type': 'ClassTokenHead', 'num_classes': 2}},
        _SPREAD,
        'VideoAccuracy',
    ),
    'action-segmentation': (
        STORED['action_segmenter'],
        {'type': 'WindowFrames', 'num_frames': 4, 'step': 3, 'cover': True},
        'ActionSegmentation',
    ),
    'semantic-segmentation': (
        STORED['semantic_segmenter'],
        {'type': 'PastFrames', 'num_frames': 3},
        'SemanticSegmentation',
    ),
    'pretraining': (_PRETEXT, _SPREAD, 'VideoAccuracy'),
}


def frames_of(seed):
    """Frames of x, y, z and heat, of different sizes. One is empty, and one is to be thinned."""
    rng = np.random.default_rng(seed)
    sizes = [60, 90, 0, 300, *rng.integers(40, 90, FRAMES - 4)]
    return [rng.normal(size=(size, 4)).astype(np.float32) for size in sizes]


def write_recording(path, frames):
    """A table in which frame 2 has a row without a point, so that it counts as an empty frame."""
    rows = ['frame,x,y,z,heat,label']
    for number, frame in enumerate(frames):
        for point in frame.tolist() or [[np.nan] * 4]:
            rows.append(','.join(map(repr, [number, *point, int(point[0] > 0)])))
    path.write_text('\n'.join(rows))


def make_model(task, folder, **changes):
    """Write `data/take.csv`, `config.py` and `model.pth`, and return the path of the model."""
    model, sampler, metric = copy.deepcopy(TASKS[task])
    model['embedder']['point_features'] = 1
    model.update(changes)
    (folder / 'data').mkdir()
    write_recording(folder / 'data/take.csv', frames_of(0))
    manifest = 'path,label\ntake.csv,b'
    if task == 'action-segmentation':
        manifest = 'path,label,start_frame,end_frame\ntake.csv,a,0,5\ntake.csv,b,6,11'
    (folder / 'data/labels.csv').write_text(manifest)
    pipeline = [
        sampler,
        {'type': 'SamplePoints', 'num_points': 16, 'map_back': True},
        {'type': 'NormalizePoints', 'unit': 1.5},
        {'type': 'NormalizeFeatures', 'center': [0.1], 'scale': [0.5]},
        {'type': 'PackClip'},
    ]
    thinning = {} if task == 'semantic-segmentation' else {'max_points': 100}
    dataset = {
        'type': 'Recordings',
        'data_root': str(folder / 'data'),
        'split': 'all',
        'task': task,
        'classes': ['a', 'b'],
        'manifest': 'labels.csv',
        'reader': {'fps': FPS, 'channels': ['heat'], **thinning},
        'test_mode': True,
        'pipeline': pipeline,
    }
    loader = {'batch_size': 2, 'dataset': dataset}
    cfg = {'model': model, 'test_dataloader': loader, 'test_evaluator': {'type': metric}}
    cfg |= {'test_cfg': {}, 'default_scope': 'fourdet', 'work_dir': str(folder / 'run')}
    Config(cfg).dump(str(folder / 'config.py'))
    torch.manual_seed(1)
    built, clips = MODELS.build(model).eval(), DATASETS.build(dataset)
    if task != 'pretraining' and model['head']:
        _spread_logits(built, default_collate(list(clips)))
    meta = describe_model(model, pipeline, ['a', 'b']).to_meta() | {'dataset_meta': clips.metainfo}
    torch.save({'state_dict': built.state_dict(), 'meta': meta}, folder / 'model.pth')
    return folder / 'model.pth'


@torch.no_grad()
def _spread_logits(model, batch):
    """Rescale the head so that clips get different scores. Otherwise agreement proves nothing."""
    logits, layer = model(**batch).flatten(0, -2), model.head.logits
    layer.bias.sub_(logits.mean(dim=0)).div_(logits.std(dim=0))
    layer.weight.div_(logits.std(dim=0)[:, None])
