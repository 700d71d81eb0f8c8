"""Full disks, diverged weights and caches that are shared or stale."""

import errno
import multiprocessing
import os
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from mmengine.hooks import Hook

from fourdet.checkpoint import read_checkpoint
from fourdet.datasets import SyntheticFigures
from fourdet.engine import Runner
from fourdet.errors import FourdetError
from fourdet.io import FrameCache, atomic
from fourdet.io.atomic import atomic_path
from tests.helpers import FINETUNE, PRETRAIN, quick_config, small_config, train

resource = pytest.importorskip('resource')


class LimitFiles(Hook):
    """From the second epoch on, the kernel fails any write that goes past 200 KB."""

    def before_train_epoch(self, runner):
        if runner.epoch == 1:
            hard = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
            resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, hard))


def test_full_disk_keeps_the_last_checkpoint(tmp_path):
    cfg = quick_config(FINETUNE, tmp_path, default_hooks__checkpoint__max_keep_ckpts=1)
    runner, limits = Runner.from_cfg(cfg), resource.getrlimit(resource.RLIMIT_FSIZE)
    runner.register_hook(LimitFiles())
    with pytest.raises(FourdetError, match=f'{tmp_path}/epoch_2.pth.*File too large'):
        try:
            runner.train()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.name for path in tmp_path.glob('*.pth*')] == ['epoch_1.pth']
    cfg.resume = True
    assert train(cfg).iter == 8
    assert [path.name for path in tmp_path.glob('*.pth*')] == ['epoch_2.pth']


def no_room(*args, **kwargs):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_full_disk_under_the_log(tmp_path, monkeypatch):
    monkeypatch.setattr('mmengine.visualization.LocalVisBackend._dump', no_room)
    with pytest.raises(FourdetError, match=f'{tmp_path}.*No space left'):
        train(quick_config(FINETUNE, tmp_path))


def test_best_checkpoint_goes_only_once_a_better_one_is_written(tmp_path, monkeypatch):
    runner = train(
        small_config(PRETRAIN, tmp_path, default_hooks__checkpoint__save_best='probe/knn')
    )
    (best,) = tmp_path.glob('best_*')
    runner.train_loop._epoch = 3
    with monkeypatch.context() as patch, pytest.raises(FourdetError, match='No space left'):
        patch.setattr(os, 'fsync', no_room)
        runner.call_hook('after_val_epoch', metrics={'probe/knn': 101})
    assert list(tmp_path.glob('best_*')) == [best]


def test_finite_loss_with_a_broken_gradient_spoils_no_checkpoint(tmp_path):
    runner = Runner.from_cfg(quick_config(FINETUNE, tmp_path))
    bias = runner.model.head.logits.bias
    bias.register_hook(lambda grad: grad * torch.nan if runner.iter == 7 else grad)
    with pytest.raises(FourdetError, match=r'\b8\b.*\w+\.\w+.*synthetic_a'):
        runner.train()
    assert [path.name for path in tmp_path.glob('*.pth*')] == ['epoch_1.pth']


def test_objects_in_the_message_hub_leave_a_checkpoint_readable(tmp_path):
    runner = Runner.from_cfg(quick_config(FINETUNE, tmp_path, train_cfg__max_epochs=1))
    runner.message_hub.update_info('mine', {'array': np.arange(2), 'span': slice(3)})
    runner.train()
    info = read_checkpoint(tmp_path / 'epoch_1.pth').training.message_hub['runtime_info']
    assert info['mine'] == {'array': [0, 1], 'span': 'slice(None, 3, None)'}


def test_only_abandoned_temporary_files_are_removed(tmp_path):
    with subprocess.Popen([sys.executable, '-c', '']) as dead:
        pass
    here, elsewhere = atomic._machine(), '0' * 8
    stay = [
        f'a.{here}-{os.getpid()}-{elsewhere}.tmp',
        f'b.{elsewhere}-{dead.pid}-{here}.tmp',
        'c.tmp',
    ]
    go = [f'd.{here}-{dead.pid}-{here}.tmp', f'e.{elsewhere}-1-{here}.tmp']
    for name in stay + go:
        (tmp_path / name).touch()
    for name in ('c.tmp', go[1]):
        os.utime(tmp_path / name, (0, time.time() - 7200))
    with atomic_path(tmp_path / 'new') as temporary:
        temporary.touch()
    assert sorted(os.listdir(tmp_path)) == [*stay, 'new']


def figures(cache_root):
    pipeline = [{'type': 'SpreadFrames', 'num_frames': 2}]
    return SyntheticFigures(pipeline, groups=[1, 2], cache_root=cache_root)


def build_with_others(barrier, cache_root):
    barrier.wait(120)
    figures(cache_root)


def test_runs_build_one_cache_at_once(tmp_path):
    context = multiprocessing.get_context('fork')
    arguments = context.Barrier(3), tmp_path / 'shared'
    builders = [context.Process(target=build_with_others, args=arguments) for _ in range(3)]
    for builder in builders:
        builder.start()
    for builder in builders:
        builder.join()
    assert [builder.exitcode for builder in builders] == [0, 0, 0]
    figures(tmp_path / 'alone')
    shared, alone = (
        {path.name: path.read_bytes() for path in (tmp_path / root).rglob('*.*')}
        for root in ('shared', 'alone')
    )
    assert len(alone) == 3 * 36 + 1 and shared == alone


def test_cache_key_follows_settings_and_files_within_a_folder(tmp_path):
    frame = tmp_path / 'depth/0.png'
    frame.parent.mkdir()
    frame.write_bytes(b'old')
    keys = [FrameCache.key([tmp_path], settings) for settings in (1, 1, 2)]
    frame.write_bytes(b'new')
    os.utime(frame, (0, 1))
    assert keys[0] == keys[1] and len({*keys, FrameCache.key([tmp_path], 1)}) == 3
