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

from ..hooks.validation_history import VALIDATED_ITER, past_validations
from ..optim.precision import keep_precision
from . import training_state

if TYPE_CHECKING:
    from ..runner import Runner

# These keys say where and how a run is launched, so a change in them is not reported.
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
_BEST_CRITERION = ('default_hooks.checkpoint.save_best', 'default_hooks.checkpoint.rule')


@contextmanager
def resuming(
    runner: 'Runner', checkpoint: Checkpoint, path: str, optimizer: bool, schedulers: bool
) -> Iterator[tuple[bool, bool]]:
    """Check and adjust a checkpoint's training state, around a call to MMEngine's ``resume``.

    Args:
        optimizer, schedulers: Whether the caller wants to load their stored states.

    Yields:
        Whether MMEngine should load each of those states. If the schedule has changed, the
        schedulers are not loaded, but are stepped forward to the checkpoint's iteration afterwards.
    """
    state = checkpoint.training
    if state is None or not checkpoint.can_resume:
        raise FourdetError(
            f'{path} has no training state, so it cannot be resumed. To start from its weights, '
            'use --load-from.'
        )
    keep_precision(runner, state)
    training_state.validate_progress(state, runner, path)
    _share_equal_metainfo(checkpoint, runner.train_dataloader.dataset)
    changed = _report_changes(runner, state, path)
    if any(str(key).startswith(_BEST_CRITERION) for key in changed):
        training_state.forget_best(state)  # The old score would be compared with another metric.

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
        runner.logger.warning("The run continues from the same position on the config's schedule.")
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
    """Flatten a run's config to dotted keys, and add its epoch length and number of processes."""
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
    """Log each setting that differs from the checkpoint's, and adapt the stored iteration to them.

    Returns:
        The keys of the changed settings.
    """
    stored, current = state.settings, settings_of(runner)
    keys = {**current, **stored} if stored else {}
    # A value that the config inherited from the checkpoint does not count as a change.
    stored = dict(_flatten(runner.inheritance.values)) | stored
    changed = [key for key in keys if repr(stored.get(key)) != repr(current.get(key))]
    for key in changed:
        runner.logger.warning(f'{key} was {stored.get(key)} and is now {current.get(key)}.')
    if isinstance(runner.train_loop, EpochBasedTrainLoop) and _changes_schedule(changed):
        info, iteration = state.message_hub['runtime_info'], _iteration_now(runner, state)
        if VALIDATED_ITER in info:
            info[VALIDATED_ITER] = iteration if info[VALIDATED_ITER] == state.iteration else -1
        state.iteration = iteration
    if state.iteration > runner.max_iters or state.epoch > runner.max_epochs:
        raise FourdetError(
            f'{path} is at epoch {state.epoch} and iteration {state.iteration}, past the end of '
            'this run. Raise train_cfg.max_epochs or max_iters.'
        )
    return changed


def _changes_schedule(keys: list[str]) -> bool:
    """Whether any of these settings affects the learning rate of a step."""
    return any(str(key).startswith(_SCHEDULE) for key in keys)


def _iteration_now(runner: 'Runner', state: TrainingState) -> int:
    """Convert a checkpoint's iteration to the new epoch length, rounding to an optimiser step."""
    length = len(runner.train_dataloader)
    old_length = state.settings.get(_EPOCH_LENGTH)
    if type(old_length) is not int or old_length < 1:
        return state.epoch * length
    done_before = min(max(state.iteration - state.epoch * old_length, 0), old_length)
    done = done_before * length // old_length
    return state.epoch * length + done - done % runner.accumulation


@contextmanager
def _replay_schedule(runner: 'Runner') -> Iterator[None]:
    """Restore the config's optimiser settings after a resume, and fast-forward the schedulers."""
    settings = [dict(group) for group in runner.optim_wrapper.param_groups]
    yield
    for group, own in zip(runner.optim_wrapper.param_groups, settings, strict=True):
        group.update(own)
    loop, per_epoch = runner.train_loop, len(runner.train_dataloader)
    scores = _scores_by_iteration(runner)
    for done in range(loop.iter + 1):
        ends_epoch = done % per_epoch == 0 and done <= loop.epoch * per_epoch
        for scheduler in runner.param_schedulers or ():
            if done and (not scheduler.by_epoch or ends_epoch):
                scheduler.step()
            follows_scores = scheduler.by_epoch and getattr(scheduler, 'need_val_args', False)
            if follows_scores and getattr(scheduler, 'monitor', None) in scores.get(done, ()):
                scheduler.step(scores[done])  # ReduceOnPlateau, for example.


def _scores_by_iteration(runner: 'Runner') -> dict[int, dict[str, float]]:
    """Return the scores of past validations, by their iteration at the current epoch length."""
    past = past_validations(runner)
    if isinstance(runner.train_loop, EpochBasedTrainLoop):
        return {x['epoch'] * len(runner.train_dataloader): x['scores'] for x in past}
    return {x['iter']: x['scores'] for x in past}
