"""Prepares a checkpoint and a runner for MMEngine's ``resume``."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING

from fourdet.checkpoint import Checkpoint, to_builtins
from fourdet.errors import FourdetError
from fourdet.spec.arguments import with_whole_reader

from ..optim.precision import keep_precision
from . import changes, training_state

if TYPE_CHECKING:
    from ..runner import Runner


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
    changed = changes.report(runner, state, path)

    runner.optim_wrapper = runner.build_optim_wrapper(runner.optim_wrapper)
    if 'optim_wrapper.optimizer.type' in changed:
        runner.logger.warning('The new optimiser starts without a state.')
        optimizer = False
    if optimizer:
        training_state.validate_optimizer(state.optimizer, runner.optim_wrapper, path)

    replay = changes.changes_schedule(changed)
    if schedulers := schedulers and runner.param_schedulers is not None:
        runner.param_schedulers = runner.build_param_scheduler(runner.param_schedulers)
        replay |= not training_state.fits_schedulers(state.schedulers, runner.param_schedulers)
    if replay:
        runner.logger.warning("Resuming on the config's schedule, at the same place.")
    with changes.replay_schedule(runner) if replay else nullcontext():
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
