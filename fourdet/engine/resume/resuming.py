"""Prepares a checkpoint and a runner for MMEngine's ``resume``.

If the config has changed, the run reports each change and follows the new config. MMEngine alone
would silently keep the old schedule.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from mmengine.runner import EpochBasedTrainLoop

from fourdet.checkpoint import Checkpoint, TrainingState, to_builtins
from fourdet.errors import FourdetError
from fourdet.spec.arguments import with_whole_reader

from ..optim.precision import keep_precision
from . import training_state

if TYPE_CHECKING:
    from ..runner import Runner

# Where and how a run is started, which is no change to the run.
_CIRCUMSTANCES = ('work_dir', 'load_from', 'resume', 'launcher', 'log_level')
_EPOCH_LENGTH = 'iterations in an epoch'
_SCHEDULE = (
    _EPOCH_LENGTH,
    'auto_scale_lr',
    'optim_wrapper.accumulative_counts',
    'optim_wrapper.optimizer',
    'optim_wrapper.paramwise_cfg',
    'param_scheduler',
    'train_cfg.max_',
    'train_dataloader.batch_size',
)


@contextmanager
def resuming(
    runner: 'Runner', checkpoint: Checkpoint, path: str, optimizer: bool, schedulers: bool
) -> Iterator[tuple[bool, bool]]:
    """Check the training state in place. Where the config has changed, say so and follow it.

    Args:
        optimizer, schedulers: Whether their stored states are wanted.

    Yields:
        Whether to load each of the two. Schedulers that are wanted and cannot be loaded are
        stepped up to the checkpoint afterwards.
    """
    state = checkpoint.training
    if state is None or not checkpoint.can_resume:
        raise FourdetError(f'{path} holds no training state to resume. Use --load-from.')
    keep_precision(runner, state)
    training_state.validate_progress(state, runner, path)
    _share_equal_metainfo(checkpoint, runner.train_dataloader.dataset)
    changed = _report_changes(runner, state, path)

    runner.optim_wrapper = runner.build_optim_wrapper(runner.optim_wrapper)
    if 'optim_wrapper.optimizer.type' in changed:
        runner.logger.warning('The new optimiser starts without a state.')
        optimizer = False
    if optimizer:
        training_state.validate_optimizer(state.optimizer, runner.optim_wrapper, path)

    replay = _changes_schedule(changed)
    if schedulers := schedulers and runner.param_schedulers is not None:
        runner.param_schedulers = runner.build_param_scheduler(runner.param_schedulers)
        replay |= not training_state.fits_schedulers(state.schedulers, runner.param_schedulers)
    if replay:
        runner.logger.warning("Resuming on the config's schedule, at the same place.")
    with _replay_schedule(runner) if replay else nullcontext():
        yield optimizer, schedulers and not replay


def _share_equal_metainfo(checkpoint: Checkpoint, dataset: object) -> None:
    """Keep MMEngine from warning that an unchanged dataset has changed.

    It compares the pickles of the two ``metainfo`` dicts, which can differ for equal values.
    """
    metainfo = getattr(dataset, 'metainfo', None)
    stored, own = (
        to_builtins(with_whole_reader(x)) for x in (checkpoint.spec.dataset_meta, metainfo)
    )
    if repr(stored) == repr(own):
        checkpoint.spec = replace(checkpoint.spec, dataset_meta=metainfo)


def settings_of(runner: 'Runner') -> dict[str, Any]:
    """A run's config by dotted keys, and what else decides its steps."""
    cfg = {key: value for key, value in runner.cfg.items() if key not in _CIRCUMSTANCES}
    facts = {_EPOCH_LENGTH: len(runner.train_dataloader), 'processes': runner.world_size}
    return dict(_flatten(to_builtins(cfg))) | facts


def _flatten(node: Any, prefix: str = '') -> Iterator[tuple[str, Any]]:
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        has_parts = isinstance(value, list) and any(isinstance(item, dict) for item in value)
        if isinstance(value, dict) or has_parts:
            yield from _flatten(value, f'{prefix}{key}.')
        elif value is not None:
            yield f'{prefix}{key}', value


def _report_changes(runner: 'Runner', state: TrainingState, path: str) -> list[str]:
    """Log each setting that differs from a checkpoint's, and fit its progress to this run.

    Returns:
        The keys of those settings.
    """
    stored, current = state.settings, settings_of(runner)
    keys = {**current, **stored} if stored else {}
    # What the config took from the checkpoint has not changed.
    stored = dict(_flatten(runner.inheritance.values)) | stored
    changed = [key for key in keys if repr(stored.get(key)) != repr(current.get(key))]
    for key in changed:
        runner.logger.warning(f'{key} was {stored.get(key)} and is now {current.get(key)}.')
    if isinstance(runner.train_loop, EpochBasedTrainLoop) and _changes_schedule(changed):
        state.iteration = _iteration_now(runner, state)
    if state.iteration > runner.max_iters or state.epoch > runner.max_epochs:
        raise FourdetError(
            f'{path} is at epoch {state.epoch} and iteration {state.iteration}, past the end of '
            'this run. Raise train_cfg.max_epochs or max_iters.'
        )
    return changed


def _changes_schedule(keys: list[str]) -> bool:
    """Whether one of these settings decides a step's learning rate."""
    return any(str(key).startswith(_SCHEDULE) for key in keys)


def _iteration_now(runner: 'Runner', state: TrainingState) -> int:
    """Where a checkpoint lies in epochs of the present length, at a whole optimiser step."""
    length = len(runner.train_dataloader)
    old_length = state.settings.get(_EPOCH_LENGTH)
    if type(old_length) is not int or old_length < 1:
        return state.epoch * length
    done = (
        min(max(state.iteration - state.epoch * old_length, 0), old_length) * length // old_length
    )
    return state.epoch * length + done - done % runner.accumulation


@contextmanager
def _replay_schedule(runner: 'Runner') -> Iterator[None]:
    """Keep the config's optimiser settings through a resume, then step its schedulers up to it."""
    settings = [dict(group) for group in runner.optim_wrapper.param_groups]
    yield
    for group, own in zip(runner.optim_wrapper.param_groups, settings, strict=True):
        group.update(own)
    loop, per_epoch = runner.train_loop, len(runner.train_dataloader)
    for done in range(1, loop.iter + 1):
        ends_epoch = done % per_epoch == 0 and done <= loop.epoch * per_epoch
        for scheduler in runner.param_schedulers or ():
            if not scheduler.by_epoch or ends_epoch:
                scheduler.step()
