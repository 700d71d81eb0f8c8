"""Hooks that update a pre-training model's momentum encoder, queues and temperatures."""

import math
from typing import TYPE_CHECKING, Any, Literal

import torch
from mmengine.dist import all_gather
from mmengine.hooks import Hook

from fourdet.errors import FourdetError
from fourdet.models.layers import NegativeQueue
from fourdet.models.losses.contrastive import ContrastiveLoss
from fourdet.registry import HOOKS

if TYPE_CHECKING:
    from ..runner import Runner


def _progress(runner: 'Runner', start: float, end: float | None, curve: str) -> float:
    """Interpolate from ``start`` at the first iteration to ``end`` at the last."""
    share = runner.iter / max(runner.max_iters - 1, 1)
    if curve == 'cosine':
        share = (1 - math.cos(math.pi * share)) / 2
    return start if end is None else start + share * (end - start)


@HOOKS.register_module()
class MomentumHook(Hook):
    """Updates the momentum encoder, an EMA of the backbone, once for each optimiser step.

    He et al., "Momentum contrast for unsupervised visual representation learning", 2020.

    Args:
        momentum: The share of its own weights that the momentum encoder keeps in each update.
        end_momentum: If given, the momentum changes gradually to this value at the last step.
        curve: The shape of that change.

    Example:
        >>> custom_hooks = [dict(type='MomentumHook', momentum=0.99, end_momentum=1.0)]
    """

    def __init__(
        self,
        momentum: float = 0.999,
        end_momentum: float | None = None,
        curve: Literal['cosine', 'linear'] = 'cosine',
    ) -> None:
        if not (0 <= momentum <= 1 and 0 <= (end_momentum or 0) <= 1):
            raise FourdetError(
                "MomentumHook's momentum and end_momentum must be from 0 to 1, got "
                f'{momentum} and {end_momentum}.'
            )
        if curve not in ('cosine', 'linear'):
            raise FourdetError(f"MomentumHook's curve must be 'cosine' or 'linear', not {curve!r}.")
        self.momentum, self.end_momentum, self.curve = momentum, end_momentum, curve

    def after_train_iter(
        self, runner: 'Runner', batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if runner.optim_wrapper.should_update():
            momentum = _progress(runner, self.momentum, self.end_momentum, self.curve)
            runner.bare_model.update_momentum_encoder(momentum)


@HOOKS.register_module()
class TemperatureHook(Hook):
    """Changes the temperature of every contrastive loss on a cosine schedule.

    Args:
        start, end: The temperatures at the first and at the last iteration.

    Example:
        >>> custom_hooks = [dict(type='TemperatureHook', start=0.01, end=0.05)]
    """

    def __init__(self, start: float, end: float) -> None:
        self.start, self.end = start, end

    def before_train(self, runner: 'Runner') -> None:
        self._losses = [m for m in runner.model.modules() if isinstance(m, ContrastiveLoss)]

    def before_train_iter(self, runner: 'Runner', batch_idx: int, data_batch: Any = None) -> None:
        for loss in self._losses:
            loss.temperature = _progress(runner, self.start, self.end, 'cosine')


@HOOKS.register_module()
class QueueHook(Hook):
    """Adds each batch's keys to the queues of negatives. All processes get the same keys.

    Example:
        >>> custom_hooks = [dict(type='QueueHook')]
    """

    def before_train(self, runner: 'Runner') -> None:
        self._queues = [m for m in runner.model.modules() if isinstance(m, NegativeQueue)]

    def after_train_iter(
        self, runner: 'Runner', batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        for queue in self._queues:
            if queue.pending is not None:
                queue.push(torch.cat(all_gather(queue.pending.float())))
                queue.pending = None


@HOOKS.register_module()
class ValidateFirstHook(Hook):
    """Validates before the first step too, to give the probes' curves a starting point.

    Example:
        >>> custom_hooks = [dict(type='ValidateFirstHook')]
    """

    priority = 'LOWEST'

    def before_train(self, runner: 'Runner') -> None:
        if runner.iter == 0 and runner.val_loop is not None:
            runner.val_loop.run()
