"""A recipe fits the machine, and still takes its own steps."""

import os
import sys
from types import SimpleNamespace

import pytest
import torch
from mmengine.hooks import Hook

from fourdet.checkpoint import read_checkpoint
from fourdet.config.loading import cpu_sized_recipe, shipped_configs
from fourdet.engine import Runner, loaders, machine
from fourdet.engine.hooks import CheckpointHook, PreflightHook, checkpointing
from fourdet.errors import FourdetError
from tests.helpers import (
    FINETUNE,
    PRETRAIN,
    assert_same_weights,
    quick_config,
    run,
    small_config,
    train,
)

GB = 1e9


@pytest.mark.parametrize('accumulation', [1, 2])
def test_a_batch_in_uneven_parts_takes_the_same_steps(tmp_path, accumulation):
    def trained(parts):
        cfg = small_config(FINETUNE, tmp_path / str(parts), train_dataloader__batch_size=7)
        # Nothing in this model is random, or depends on the other clips of a batch.
        cfg.model.update(mask=None, head={'type': 'MaxPoolHead'})
        cfg.optim_wrapper = {'type': 'OptimWrapper', 'optimizer': {'type': 'SGD', 'lr': 0.1}}
        cfg.train_cfg.max_epochs = 1
        cfg.optim_wrapper.accumulative_counts = accumulation
        cfg.default_hooks.preflight = {'parts': parts}
        runner, sizes = Runner.from_cfg(cfg), []
        runner.model.backbone.register_forward_hook(lambda *io: sizes.append(len(io[-1].features)))
        runner.train()
        return runner, sizes

    (whole, _), (split, sizes) = trained(1), trained(3)
    assert sizes[-3:] == [3, 2, 2] and split.iter == whole.iter
    torch.testing.assert_close(split.model.state_dict(), whole.model.state_dict())
    losses = [each.message_hub.get_scalar('train/loss').current() for each in (whole, split)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-4)


def test_the_queue_gets_the_keys_of_all_parts(tmp_path):
    options = {'default_hooks__preflight': {'parts': 2}, 'train_cfg__max_epochs': 1}
    runner = train(quick_config(PRETRAIN, tmp_path, **options))
    assert runner.model.heads.clip.queue.position == 4 * runner.iter


@pytest.mark.parametrize(
    ('device', 'free', 'parts'),
    [('cpu', 200, 1), ('cpu', 24, 5), ('cpu', 8, 14), ('cuda', 24, 1), ('cuda', 8, 2)],
)
def test_the_memory_decides_the_parts(monkeypatch, device, free, parts):
    assert count_parts(monkeypatch, device, free, per_clip=0.11) == parts


def test_too_little_memory_for_two_clips_is_an_error(monkeypatch):
    assert count_parts(monkeypatch, 'cpu', free=24, per_clip=8) == 48
    with pytest.raises(FourdetError, match='-tiny'):
        count_parts(monkeypatch, 'cpu', free=12, per_clip=8)


def count_parts(monkeypatch, device, free, per_clip):
    monkeypatch.setattr('mmengine.device.utils.DEVICE', device)
    monkeypatch.setattr(machine, 'memory', lambda: (free * GB, free * GB))
    runner = SimpleNamespace(
        model=torch.nn.Identity(),
        train_dataloader=SimpleNamespace(batch_size=96),
        logger=SimpleNamespace(info=print),
    )
    return PreflightHook()._count_parts(runner, per_clip * GB)


@pytest.mark.parametrize('method', ['uni4d', 'mast_pre'])
def test_the_recipe_for_a_cpu_keeps_the_method(method):
    recipes, tiny = shipped_configs(), f'{method}/p4t-tiny_msr_pretrain'
    assert cpu_sized_recipe(recipes[f'{method}/p4t_msr_pretrain']) == tiny
    assert cpu_sized_recipe(recipes[tiny]) is None


@pytest.mark.parametrize(
    ('device', 'cores', 'ranks', 'stated', 'workers'),
    [
        ('cpu', 64, 1, None, 0),
        ('cuda', 16, 1, None, 15),
        ('cuda', 64, 8, None, 7),
        ('cuda', 128, 1, None, 16),
        ('cuda', 64, 1, 3, 3),
    ],
)
def test_workers_scale_with_the_cores(monkeypatch, device, cores, ranks, stated, workers):
    monkeypatch.setattr('mmengine.device.utils.DEVICE', device)
    monkeypatch.setattr(os, 'sched_getaffinity', lambda _: range(cores), raising=False)
    monkeypatch.setenv('LOCAL_WORLD_SIZE', str(ranks))
    assert loaders.for_evaluation({'num_workers': stated})['num_workers'] == workers


class Clock(Hook):
    """Each step takes four minutes."""

    now = 0

    def before_train_iter(self, *args, **kwargs):
        self.now += 240


def test_checkpoints_follow_the_clock_and_resume_exactly(tmp_path, monkeypatch):
    def config(folder, **options):
        saver = {'interval': -1, 'minutes': 10, 'max_keep_ckpts': -1}
        return quick_config(FINETUNE, tmp_path / folder, default_hooks__checkpoint=saver, **options)

    runner, clock = Runner.from_cfg(config('a')), Clock()
    monkeypatch.setattr(checkpointing, 'time', SimpleNamespace(monotonic=lambda: clock.now))
    runner.register_hook(clock)
    runner.train()
    saved = runner.run_folder.checkpoints()
    assert [read_checkpoint(path)['meta']['iter'] for path in saved] == [3, 6, 8]
    resumed = train(config('b', resume=True, load_from=str(saved[1])))
    assert_same_weights(resumed.model.state_dict(), runner.model.state_dict())


def test_only_a_cpu_saves_every_epoch_by_default(monkeypatch):
    assert CheckpointHook().interval == 1
    monkeypatch.setattr('mmengine.device.utils.DEVICE', 'cuda')
    assert (CheckpointHook().interval, CheckpointHook(interval=5).interval) == (-1, 5)


def test_a_run_that_stops_early_saves_its_last_weights(tmp_path):
    class Stop(Hook):
        def after_train_epoch(self, runner):
            runner.train_loop.stop_training = True

    cfg = quick_config(FINETUNE, tmp_path, default_hooks__checkpoint__interval=-1)
    runner = Runner.from_cfg(cfg)
    runner.register_hook(Stop())
    runner.train()
    assert runner.run_folder.latest().name == 'epoch_1.pth'


def test_threads_do_not_spin_beside_other_programs():
    env = {key: value for key, value in os.environ.items() if 'OMP_' not in key}
    code = 'import os, fourdet; print(os.environ["GOMP_SPINCOUNT"])'
    assert int(run(sys.executable, '-c', code, env=env)) <= 10_000


def test_threads_that_spin_take_only_the_idle_cores(monkeypatch):
    chosen = []
    monkeypatch.delenv('OMP_NUM_THREADS', raising=False)
    monkeypatch.setattr(machine, 'THREADS_YIELD', False)
    monkeypatch.setattr(machine, 'usable_cores', lambda: 8)
    monkeypatch.setattr('psutil.cpu_count', lambda: 8)
    monkeypatch.setattr('psutil.cpu_percent', lambda _: 25)
    monkeypatch.setattr(torch, 'get_num_threads', lambda: 8)
    monkeypatch.setattr(torch, 'set_num_threads', chosen.append)
    machine.tune_cpu()
    assert chosen == [6]
