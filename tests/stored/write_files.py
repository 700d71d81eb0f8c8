"""Writes the files of a new format version: ``python -m tests.stored.write_files``.

The files of earlier versions stay as they are: they stand for what users have on their disks.
"""

import dataclasses
import json
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import torch
from mmengine.config import Config

from fourdet import checkpoint, registry
from fourdet.apis import Inferencer, export_onnx, init_model
from fourdet.datasets import SyntheticFigures
from fourdet.io import FrameCache, RecordingReader, Video, cache
from tests.helpers import PRETRAIN, quick_config, train

HERE = Path(__file__).resolve().parent
SIZES = {'depth': 1, 'num_heads': 1, 'head_channels': 4, 'mlp_channels': 4}
ENCODER = {
    'embedder': {'type': 'Point4DEmbedder', 'channels': 4, 'radius': 1.0, 'spatial_stride': 8},
    'backbone': {'type': 'P4Transformer', **SIZES},
}
UNET = {'radius': 0.7, 'widths': [[4], [4]], 'spatial_strides': [4, 2], 'temporal_kernels': [1, 3]}
MODELS = {
    'action_segmenter': {
        'type': 'ActionSegmenter',
        'embedder': ENCODER['embedder'],
        'backbone': {'type': 'PPTr', 'upper_level': 'frames', 'num_groups': 1, **SIZES},
        'head': {'type': 'FrameHead', 'num_classes': 2},
    },
    'semantic_segmenter': {
        'type': 'SemanticSegmenter',
        'embedder': {'type': 'UNetEmbedder', **UNET},
        'backbone': ENCODER['backbone'],
        'neck': {'type': 'UNetDecoder', 'widths': [[4], [4]]},
        'head': {'type': 'PointHead', 'num_classes': 2},
    },
}


def points():
    """A clip on a lattice, so that no rounding decides which points are sampled."""
    return torch.from_numpy(np.random.RandomState(0).randint(-8, 9, (1, 2, 16, 3)) / 8).float()


@registry.DATASETS.register_module(force=True)
class StoredFigures(SyntheticFigures):
    """The two frames of each synthetic video that the stored runs read, as they were then."""

    def reader_settings(self):
        return None

    def read_video(self, info):
        frames = np.load(HERE / 'figures.npy')[self.list_videos().index(info)]
        return Video.from_frames(frames, fps=1)


def classifier_config(work_dir):
    """The run that the resumable checkpoint is halfway through. No recipe's tuning changes it."""
    pipeline = [
        {'type': 'SpreadFrames', 'num_frames': 2},
        {'type': 'SamplePoints', 'num_points': 16},
        {'type': 'PackClip'},
    ]
    dataset = {'type': 'StoredFigures', 'groups': [1], 'pipeline': pipeline}
    head = {'type': 'MaxPoolHead', 'num_classes': 6}
    return Config(
        {
            'model': {'type': 'Classifier', **ENCODER, 'head': head},
            'train_dataloader': {'batch_size': 4, 'dataset': dataset},
            'train_cfg': {'by_epoch': True, 'max_epochs': 2},
            # Adam would amplify another CPU's rounding errors.
            'optim_wrapper': {'optimizer': {'type': 'SGD', 'lr': 0.05, 'momentum': 0.9}},
            'param_scheduler': [{'type': 'CosineAnnealingLR', 'convert_to_iter_based': True}],
            'default_hooks': {'preflight': None},
            'default_scope': 'fourdet',
            'randomness': {'seed': 0},
            'work_dir': str(work_dir),
        }
    )


def pretrainer_config(work_dir):
    cfg = quick_config(PRETRAIN, work_dir)
    cfg.model.update(**ENCODER, neck={'type': 'MaskedDecoder', 'channels': 4, **SIZES})
    cfg.model.heads.clip.queue_size = 4
    cfg.model.heads.motion = None
    return cfg


def write_checkpoints(folder):
    folder.mkdir(parents=True)
    runner = train(classifier_config('classifier'))
    shutil.copy('classifier/epoch_1.pth', folder / 'classifier.pth')
    torch.save(runner.model.state_dict(), folder / 'classifier_resumed.pt')
    pretrainer = pretrainer_config('pretrainer')
    pretrainer.default_hooks.checkpoint.update(save_optimizer=False, save_param_scheduler=False)
    train(pretrainer)
    shutil.copy('pretrainer/epoch_2.pth', folder / 'pretrainer.pth')
    for name, cfg in MODELS.items():
        weights = registry.MODELS.build(cfg).state_dict()
        meta = checkpoint.describe_model(cfg, None, ['this', 'that']).to_meta()
        torch.save({'meta': meta, 'state_dict': weights}, folder / f'{name}.pth')
    outputs = {path.stem: init_model(path)(points()).tolist() for path in folder.glob('*.pth')}
    (folder / 'outputs.json').write_text(json.dumps(outputs, sort_keys=True) + '\n')
    write_deployed(folder)
    write_gats(folder)


def write_deployed(folder):
    """A checkpoint with a reader and a test pipeline, and its prediction."""
    pipeline = classifier_config('.').train_dataloader.dataset.pipeline
    pipeline[2:2] = [
        {'type': 'NormalizePoints', 'unit': 0.5},
        {'type': 'NormalizeFeatures', 'center': [1.0], 'scale': [2.0]},
    ]
    model = classifier_config('.').model
    model.embedder.point_features = 1
    reader = RecordingReader(5, ['doppler'], bounds=[-9, 9] * 3, max_points=8, split_gap=3)
    meta = checkpoint.describe_model(model, pipeline, list('abcdef')).to_meta()
    meta['dataset_meta'] = {'reader': dataclasses.asdict(reader), 'seeded_by_name': False}
    weights = registry.MODELS.build(model).state_dict()
    torch.save({'meta': meta, 'state_dict': weights}, folder / 'deployed.pth')
    (folder / 'deployed.json').write_text(json.dumps(infer_deployed(folder, Path('.'))) + '\n')


def infer_deployed(folder, scratch):
    """The scores of a table whose frames have one point each, so that no draw decides them."""
    rows = [f'{frame},{frame / 4},1,{frame % 3},{frame - 4}' for frame in (1, 2, 3, 8, 9)]
    (scratch / 'a.csv').write_text('\n'.join(['frame,x,y,z,Doppler', *rows]))
    return Inferencer(folder / 'deployed.pth')(scratch / 'a.csv')[0]['pred_scores'].tolist()


def write_gats(folder):
    """A GATS checkpoint whose config leaves all that it can to the defaults, and its ONNX file."""
    pipeline = [
        {'type': 'WindowFrames', 'num_frames': 3, 'step': 3},
        {'type': 'SamplePoints', 'num_points': 32},
        {'type': 'PackClip'},
    ]
    model = {
        'type': 'Classifier',
        'embedder': {**ENCODER['embedder'], 'type': 'GATSEmbedder', 'frame_interval': 0.1},
        'backbone': {'type': 'GATS', **SIZES},
        'head': {'type': 'MaxPoolHead', 'num_classes': 3},
    }
    meta = checkpoint.describe_model(model, pipeline, list('abc')).to_meta()
    meta['dataset_meta'] = {'reader': {'fps': 5.0}}
    torch.manual_seed(0)
    weights = registry.MODELS.build(model).state_dict()
    torch.save({'meta': meta, 'state_dict': weights}, folder / 'gats.pth')
    export_onnx(folder / 'gats.pth', folder / 'gats.onnx')
    (folder / 'gats.json').write_text(json.dumps(infer_gats(folder / 'gats.pth')) + '\n')


def infer_gats(path):
    """The scores of a synthetic cloud that jumps out of its tubes and has stray points."""
    frames = np.random.RandomState(0).randint(-3, 4, (5, 48, 3)) / 8
    frames[:, :4] *= 8
    frames[1::2] += 1
    return Inferencer(path)(frames)[0]['pred_scores'].tolist()


def write_cache():
    stored = FrameCache('set', HERE / 'caches')
    stored['entry'] = Video.from_frames(
        [[[1, 2, 3, 0.5], [4, 5, 6, 1.5]], np.empty((0, 4)), [[7, 8, 9, 2.5]]],
        timestamps=1.7e9 + np.array([0, 0.25, 0.5]),
        frame_labels=np.array([2, -1, 0]),
        point_labels=[np.array([1, -1]), np.empty(0), np.array([3])],
        centers=np.eye(3),
    )
    stored.count_frames(['entry'])


if __name__ == '__main__':
    if not (HERE / f'caches/v{cache.FORMAT_VERSION}').exists():
        write_cache()
    if not (new := HERE / f'checkpoints/v{checkpoint.FORMAT_VERSION}').exists():
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(scratch)  # So that the files name no folder of this machine.
            write_checkpoints(new)
