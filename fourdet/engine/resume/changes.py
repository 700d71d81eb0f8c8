"""Resuming under a changed config, where MMEngine would silently keep the old schedule."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from mmengine.runner import EpochBasedTrainLoop

from fourdet.checkpoint import TrainingState, to_builtins
from fourdet.errors import FourdetError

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


def report(runner: 'Runner', state: TrainingState, path: str) -> list[str]:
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
    if isinstance(runner.train_loop, EpochBasedTrainLoop) and changes_schedule(changed):
        state.iteration = _iteration_now(runner, state)
    if state.iteration > runner.max_iters or state.epoch > runner.max_epochs:
        raise FourdetError(
            f'{path} is at epoch {state.epoch} and iteration {state.iteration}, past the end of '
            'this run. Raise train_cfg.max_epochs or max_iters.'
        )
    return changed


def changes_schedule(keys: list[str]) -> bool:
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
def replay_schedule(runner: 'Runner') -> Iterator[None]:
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
