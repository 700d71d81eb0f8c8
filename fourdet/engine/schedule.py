"""Resuming under a changed schedule, where MMEngine would silently keep the checkpoint's."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mmengine.runner import EpochBasedTrainLoop

from fourdet.checkpoint import plain


def schedule_of(cfg: Any) -> dict[str, Any]:
    """The settings that decide each step's learning rate, by their config keys."""
    schedule = {'param_scheduler': cfg.get('param_scheduler')}
    for section, keys in (
        ('train_cfg', ('max_epochs', 'max_iters')),
        ('train_dataloader', ('batch_size', 'sampler')),
        ('optim_wrapper', ('optimizer', 'accumulative_counts')),
    ):
        schedule |= {f'{section}.{key}': (cfg.get(section) or {}).get(key) for key in keys}
    return plain(schedule)


@contextmanager
def replay_schedule(runner: Any) -> Iterator[None]:
    """Keep the config's optimiser settings through a resume, then step its schedulers up to it."""
    settings = [dict(group) for group in runner.optim_wrapper.param_groups]
    yield
    for group, own in zip(runner.optim_wrapper.param_groups, settings, strict=True):
        group.update(own)
    loop, per_epoch = runner.train_loop, len(runner.train_dataloader)
    if isinstance(loop, EpochBasedTrainLoop):
        loop._iter = loop.epoch * per_epoch
    runner.optim_wrapper._global_step = loop.iter  # Or the schedulers warn of a missing step.
    for done in range(1, loop.iter + 1):
        for scheduler in runner.param_schedulers or ():
            if not scheduler.by_epoch or done % per_epoch == 0:
                scheduler.step()
