"""A run adapts to the machine's memory without changing the recipe's steps."""

import os
from types import SimpleNamespace

import pytest
import torch
from mmengine.hooks import Hook

from fourdet.checkpoint import read_checkpoint
from fourdet.config.loading import load_config
from fourdet.config.recipes import cpu_sized_recipe, shipped_configs
from fourdet.engine import Runner, loaders, machine
from fourdet.engine.hooks import CheckpointHook, PreflightHook, checkpointing
from fourdet.engine.memory import most_parts
from fourdet.errors import FourdetError
from tests.helpers import (
    FINETUNE,
    PRETRAIN,
    assert_same_weights,
    build_model,
    quick_config,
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
    runner = train(quick_config(PRETRAIN, tmp_path, model__heads__motion=None, **options))
    assert runner.find_hook(PreflightHook).parts == 2 and 'train_step' not in vars(runner.model)
    assert runner.model.heads.clip.queue.position == 4 * runner.iter


@pytest.mark.parametrize(
    ('device', 'free', 'parts'),
    [('cpu', 200, 1), ('cpu', 24, 5), ('cpu', 8, 14), ('cuda', 24, 1), ('cuda', 8, 2)],
)
def test_the_memory_decides_the_parts(monkeypatch, device, free, parts):
    assert count_parts(monkeypatch, device, free, per_clip=0.11) == (parts, True)


@pytest.mark.parametrize(
    ('recipe', 'values', 'parts'),
    [(FINETUNE, 1, 3), (PRETRAIN, 11, 32), ('demo/p4t-tiny_varied-figures_pretrain', 11, 1)],
)
def test_parts_stay_large_enough_for_batch_norm_and_contrast(recipe, values, parts):
    assert most_parts(build_model(recipe), 96, values) == parts


def test_a_batch_that_cannot_be_split_is_recomputed_or_refused(tmp_path, monkeypatch):
    def trial(folder, free):
        monkeypatch.setattr(machine, 'memory', lambda: (free, free))
        cfg = small_config(FINETUNE, tmp_path / folder, train_cfg__max_epochs=1)
        return train(cfg).find_hook(PreflightHook)

    monkeypatch.setattr(
        PreflightHook,
        '_bytes_a_clip',
        lambda _, runner, *__: GB if runner.model.backbone.transformer.checkpointing else 2 * GB,
    )
    hook = trial('a', 5 * GB)
    assert (hook.parts, hook.recomputes) == (1, True)
    with pytest.raises(FourdetError, match='train_dataloader.batch_size'):
        trial('b', 3 * GB)


def test_parts_console_and_verbose_are_valid_options():
    options = {'default_hooks.preflight.parts': 2, 'default_hooks.console': None, 'verbose': True}
    assert load_config(FINETUNE, options).default_hooks.preflight.parts == 2


def count_parts(monkeypatch, device, free, per_clip):
    monkeypatch.setattr('mmengine.device.utils.DEVICE', device)
    monkeypatch.setattr(machine, 'memory', lambda: (free * GB, free * GB))
    runner = SimpleNamespace(
        model=torch.nn.Identity(),
        train_dataloader=SimpleNamespace(batch_size=96),
        logger=SimpleNamespace(info=print),
    )
    hook = PreflightHook()
    hook._most_parts = 48
    return hook._count_parts(runner, per_clip * GB)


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
    assert [read_checkpoint(path).training.iteration for path in saved] == [3, 6, 8]
    resumed = train(config('b', resume=True, load_from=str(saved[1])))
    assert_same_weights(resumed.model.state_dict(), runner.model.state_dict())


def test_timed_checkpoints_push_no_epochs_out(tmp_path):
    saver = {'minutes': 0, 'max_keep_ckpts': 2}
    runner = train(quick_config(FINETUNE, tmp_path, default_hooks__checkpoint=saver))
    assert [path.name for path in runner.run_folder.checkpoints()] == ['epoch_1.pth', 'epoch_2.pth']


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
