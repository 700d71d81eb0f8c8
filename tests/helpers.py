import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from mmengine.config import Config

from fourdet.engine import Runner, load_config
from fourdet.registry import MODELS
from fourdet.structures import ClipSample

ROOT = Path(__file__).parents[1]
PRETRAIN = 'demo/p4t-tiny_figures_pretrain'
FINETUNE = 'demo/p4t-tiny_figures_finetune'


def small_config(name, work_dir, **options):
    """A demo recipe cut to 2 epochs of 4 steps. ``a__b=1`` sets ``a.b``."""
    cfg = load_config(name)
    for key, groups in (('train', [1]), ('val', [1, 2]), ('test', None)):
        if loader := cfg.get(f'{key}_dataloader'):
            loader.batch_size = 4
            loader.dataset.groups = groups
            loader.dataset.pipeline[0].update(num_frames=6, num_clips=1)
            loader.dataset.pipeline[1].num_points = 64
    cfg.model.embedder.spatial_stride = 8
    cfg.work_dir, cfg.train_cfg.max_epochs = str(work_dir), 2
    cfg.param_scheduler[0].end = cfg.param_scheduler[1].begin = 1
    cfg.default_hooks.checkpoint.interval = 1
    cfg.optim_wrapper.type = 'OptimWrapper'  # float32 on every CPU, for tight comparisons.
    cfg.merge_from_dict({key.replace('__', '.'): value for key, value in options.items()})
    return cfg


def quick_config(name, work_dir, **options):
    """:func:`small_config` with no trial step and no probes, for tests of the engine."""
    unvalidated = dict.fromkeys(('val_cfg', 'val_dataloader', 'val_evaluator'))
    return small_config(
        name, work_dir, **{'default_hooks__preflight': None, **unvalidated, **options}
    )


def config_file(name, folder, **options):
    path = folder / 'config.py'
    Config(small_config(name, folder / 'run', **options).to_dict()).dump(str(path))
    return str(path)


def train(cfg, **options):
    runner = Runner.from_cfg(cfg)
    runner.train(**options)
    return runner


def log_of(runner):
    return (Path(runner.log_dir) / f'{runner.timestamp}.log').read_text()


def warned(runner, pattern):
    """Whether a warning in the run's log matches this regular expression."""
    return bool(re.search(f'WARNING.*(?:{pattern})', log_of(runner)))


def run(*command, **kwargs):
    """Run a script or program on the CPU, and return what it printed."""
    command = [sys.executable, *command] if str(command[0]).endswith('.py') else command
    kwargs['env'] = {**kwargs.get('env', os.environ), 'CUDA_VISIBLE_DEVICES': '-1'}
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **kwargs)
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-4000:]
    return result.stdout


def build_model(name, **options):
    options = {key.replace('__', '.'): value for key, value in options.items()}
    return MODELS.build(load_config(name, options).model)


def random_batch(clips=3, frames=8, points=128):
    return {
        'points': 2 * torch.randn(clips, frames, points, 3),
        'timestamps': (torch.arange(frames) / 15).expand(clips, -1),
        'data_samples': [ClipSample(gt_label=index % 2) for index in range(clips)],
    }


def assert_same_weights(a, b):
    assert a.keys() == b.keys()
    assert [key for key in a if not torch.equal(a[key], b[key])] == []


def write_sdepth(path, depths):
    frames, height, width = depths.shape
    path.write_bytes(np.array([frames, width, height, *depths.ravel()], '<u4').tobytes())


class Marker:
    """Creates a file if it is ever unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), 'w')
