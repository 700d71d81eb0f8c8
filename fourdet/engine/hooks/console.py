"""Prints a run's summary, its progress and its scores."""

import logging
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from mmengine.config import Config
from mmengine.device import get_device
from mmengine.hooks import Hook
from mmengine.runner import EpochBasedTrainLoop
from torch import Tensor

from fourdet.config.recipes import cpu_sized_recipe
from fourdet.datasets.wrappers import video_datasets
from fourdet.registry import HOOKS

from ..console import Meter, duration, say, scores, short_path
from ..machine import device_name
from .checkpointing import CheckpointHook
from .leak_check import learns_from_labels
from .preflight import PreflightHook

if TYPE_CHECKING:
    from ..runner import Runner

_LONG_RUN_SECONDS = 12 * 3600
_LOSS_WINDOW = 20


@HOOKS.register_module()
class ConsoleHook(Hook):
    """Prints a run's summary, progress and results. A ``log_level`` above INFO silences it.

    Args:
        brief: Print only a heading, the progress and the scores. This suits a series of many runs.
        title: The heading for ``brief``. By default it is the work directory.

    Example:
        >>> default_hooks = dict(console=None)  # The Runner adds it otherwise.
    """

    priority = 95  # After the trial step and the last checkpoint, and before a first validation.

    def __init__(self, brief: bool = False, title: str | None = None) -> None:
        self.brief, self.title = brief, title
        self._meter: Meter | None = None
        self._validated: tuple[int, str] | None = None
        self._training = False

    def before_train(self, runner: 'Runner') -> None:
        self._training, self._validated, self._start = True, None, time.monotonic()
        if not _is_shown(runner):
            return
        trial = runner.find_hook(PreflightHook)
        if trial and trial.expected_seconds > _LONG_RUN_SECONDS:
            say(_long_run_notice(runner, trial.expected_seconds))
        if self.brief:
            expected = f' (about {duration(trial.expected_seconds)})' if trial else ''
            say(f'{self.title or short_path(runner.work_dir)}{expected}', 'Training')
            return
        for heading, text in _training_summary(runner, trial).items():
            say(text, heading)

    def before_train_epoch(self, runner: 'Runner') -> None:
        if self._meter is None and _is_shown(runner) and not runner.verbose:
            self._meter = Meter(runner.max_iters, runner.iter)

    def after_train_part(self, runner: 'Runner', share: float, loss: Tensor) -> None:
        if self._meter is not None and loss.is_cpu:  # On a GPU, steps are too short to need this.
            detail = _loss(runner) or f'loss {loss.item():.3f}'
            self._meter.update(runner.iter + share, _place(runner), detail)

    def after_train_iter(
        self, runner: 'Runner', batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if self._meter is not None and (loss := _loss(runner)):
            self._meter.update(runner.iter + 1, _place(runner), loss)

    def after_val_iter(
        self, runner: 'Runner', batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if self._meter is not None and self._training:
            place = f'Epoch(val) [{batch_idx + 1}/{len(runner.val_dataloader)}]'
            self._meter.update(runner.iter, place)

    def after_val_epoch(self, runner: 'Runner', metrics: Any = None) -> None:
        if not _is_shown(runner):
            return
        if not self._training:
            say(scores(metrics), 'Validation')
            return
        # The probes of a pre-training always read its own videos, so do not point that out.
        if not learns_from_labels(runner.bare_model):
            metrics = {key: x for key, x in metrics.items() if key != 'leaks/pretrained_on'}
        self._validated = runner.iter, scores(metrics)
        by_epoch = isinstance(runner.train_loop, EpochBasedTrainLoop)
        if runner.iter < runner.max_iters:  # The last scores are printed with the final summary.
            say(scores(metrics), f'Epoch {runner.epoch}' if by_epoch else f'Step {runner.iter}')

    def after_train(self, runner: 'Runner') -> None:
        self.close()
        if self.brief or not _is_shown(runner):
            return
        loss = f'; training {text}' if (text := _loss(runner)) else ''
        early = f'; stopped early at {_position(runner)}' if runner.iter < runner.max_iters else ''
        say(f'in {duration(time.monotonic() - self._start)}{early}{loss}', 'Finished')
        if self._validated and self._validated[0] == runner.iter:
            say(self._validated[1], 'Validation')
        if saver := runner.find_hook(CheckpointHook):
            if saver.last_ckpt:
                say(short_path(saver.last_ckpt), 'Checkpoint')
            if best := vars(saver).get('best_ckpt_path'):
                say(short_path(best), 'Best')

    def before_test(self, runner: 'Runner') -> None:
        if self._training or not _is_shown(runner):
            return
        if not self.brief:
            say(_describe_data(runner.test_dataloader.dataset), 'Data')
            say(_describe_model(runner), 'Model')
            if runner.weights_file:
                say(short_path(runner.weights_file), 'Weights')
            elif runner.has_trained:
                say('as trained in this run', 'Weights')
            say(_describe_device(runner), 'Device')
            say(short_path(runner.logger.log_file), 'Log')
        if not runner.verbose:
            self._meter = Meter(len(runner.test_dataloader), quiet_start=True)

    def after_test_iter(
        self, runner: 'Runner', batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if self._meter is not None and not self._training:
            self._meter.update(batch_idx + 1, 'Epoch(test)')

    def after_test_epoch(self, runner: 'Runner', metrics: Any = None) -> None:
        if self._training:  # A test between epochs goes only to the log.
            return
        self.close()
        if _is_shown(runner):
            say(scores(metrics) or 'no metric', 'Score')

    def close(self) -> None:
        """Remove the progress bar. The Runner calls this even if the run ends with an error."""
        if self._meter is not None:
            self._meter.close()
        self._meter, self._training = None, False


def say_little(cfg: Config, title: str) -> None:
    """Change a config so that its run prints only this title, its progress and its scores."""
    if cfg.get('default_hooks', {}).get('console', {}) is not None:
        cfg.merge_from_dict({'default_hooks.console': {'brief': True, 'title': title}})


def _is_shown(runner: 'Runner') -> bool:
    return runner.rank == 0 and min(h.level for h in runner.logger.handlers) <= logging.INFO


def _position(runner: 'Runner') -> str:
    if isinstance(runner.train_loop, EpochBasedTrainLoop):
        return f'epoch {runner.epoch}'
    return f'step {runner.iter:,}'


def _place(runner: 'Runner') -> str:
    if not isinstance(runner.train_loop, EpochBasedTrainLoop):
        return f'Iter(train) [{runner.iter + 1}/{runner.max_iters}]'
    length = len(runner.train_dataloader)
    epochs = f'[{runner.epoch + 1}/{runner.max_epochs}]'
    return f'Epoch(train) {epochs}[{runner.iter % length + 1:{len(str(length))}}/{length}]'


def _loss(runner: 'Runner') -> str:
    """Format the mean loss of the latest steps. On a GPU, it is empty until the first log line."""
    history = runner.message_hub.log_scalars.get('train/loss')
    return f'loss {history.mean(_LOSS_WINDOW):.3f}' if history else ''


def _long_run_notice(runner: 'Runner', seconds: float) -> str:
    notice = f'This run will take about {duration(seconds)} on this machine.'
    if get_device() == 'cpu' and (recipe := cpu_sized_recipe(Path(runner.cfg.filename or ''))):
        notice += f' It is sized for GPUs. On a CPU, use {recipe}, which takes minutes.'
    return f'{notice} Ctrl-C saves the run, and --resume continues it.'


def _training_summary(runner: 'Runner', trial: PreflightHook | None) -> dict[str, str]:
    loader = runner.train_dataloader
    summary = {'Data': _describe_data(loader.dataset), 'Model': _describe_model(runner)}
    if start := runner.start_checkpoint:
        path = short_path(start) if Path(start).exists() else start
        summary['Start'] = f'step {runner.iter:,} of {path}' if runner.iter else path
    precision = str(getattr(runner.optim_wrapper, 'cast_dtype', torch.float32))
    summary['Device'] = f'{_describe_device(runner)}, {precision.removeprefix("torch.")}'

    steps = _count(runner.max_iters // runner.accumulation, 'step')
    if loader.batch_size:
        steps += f' of {loader.batch_size * runner.world_size * runner.accumulation:,} clips'
    if isinstance(runner.train_loop, EpochBasedTrainLoop):
        steps = f'{_count(runner.max_epochs, "epoch")}, {steps}'
    summary['Schedule'] = f'{steps}, about {duration(trial.expected_seconds)}' if trial else steps
    savings = []
    if trial and trial.parts > 1:
        savings.append(f'each batch is split into {trial.parts} parts, whose gradients are summed')
    if trial and trial.recomputes:
        savings.append('gradient checkpointing is switched on')
    if savings:
        summary['Memory'] = ', and '.join(savings)
    return {**summary, 'Log': short_path(runner.logger.log_file)}


def _describe_data(dataset: Any) -> str:
    parts = video_datasets(dataset)
    if not parts and hasattr(dataset, 'description'):  # It generates clips, and keeps no videos.
        return dataset.description
    names = '; '.join(part.description for part in parts) or type(dataset).__name__
    return f'{names}, {_count(len(dataset), "clip")}'


def _describe_model(runner: 'Runner') -> str:
    model = runner.bare_model
    name = type(model).__name__
    if hasattr(model, 'backbone'):
        name += f' on {type(model.backbone).__name__}'
    trained = sum(weight.numel() for weight in model.parameters() if weight.requires_grad)
    return f'{name}, {trained:,} trainable parameters'


def _describe_device(runner: 'Runner') -> str:
    device = get_device()
    text = device_name(device)
    if device == 'cpu':
        text = f'CPU ({text}), {_count(torch.get_num_threads(), "thread")}'
    return text if runner.world_size == 1 else f'{runner.world_size} processes, each on {text}'


def _count(number: int, noun: str) -> str:
    return f'{number:,} {noun}{"" if number == 1 else "s"}'
