"""An exponential moving average (EMA) of the weights, for validation, tests and inference."""

from itertools import chain
from typing import TYPE_CHECKING, Any

import mmengine.hooks
import torch
from mmengine.model import ExponentialMovingAverage
from torch import Tensor

from fourdet.checkpoint import Checkpoint, mismatches, require_fit
from fourdet.checkpoint.format import are_weights
from fourdet.errors import FourdetError
from fourdet.registry import HOOKS

if TYPE_CHECKING:
    from ..runner import Runner

_STATE, _PREFIX = 'ema_state_dict', 'module.'


@HOOKS.register_module()
class EMAHook(mmengine.hooks.EMAHook):
    """MMEngine's EMA hook, changed to update once for each optimiser step and to resume exactly.

    As in MMEngine, a checkpoint's ``state_dict`` holds the average. Its ``ema_state_dict`` holds
    the raw weights, which are used only for resuming. The arguments are the same as in MMEngine.

    Example:
        >>> custom_hooks = [dict(type='EMAHook', momentum=0.001)]
    """

    forwards_to = ExponentialMovingAverage
    ema_model: Any = None
    _is_swapped = False

    def before_run(self, runner: 'Runner') -> None:
        if self.ema_model is None:  # Otherwise a test after training would discard the average.
            super().before_run(runner)

    def after_train_iter(self, runner: 'Runner', *args: Any, **kwargs: Any) -> None:
        if runner.optim_wrapper.should_update():
            super().after_train_iter(runner, *args, **kwargs)

    def after_load_checkpoint(self, runner: 'Runner', checkpoint: dict) -> None:
        if self.ema_model is not None:  # At step 0, the next update copies the loaded weights.
            self.ema_model.steps.zero_()

    def before_save_checkpoint(self, runner: 'Runner', checkpoint: dict) -> None:
        if self.ema_model is not None and self.ema_model.steps:
            checkpoint[_STATE] = {k: v.cpu() for k, v in self.ema_model.state_dict().items()}
            if not self._is_swapped:  # A signal can stop the run during validation.
                _exchange_weights(checkpoint['state_dict'], checkpoint[_STATE])

    @torch.no_grad()
    def _swap_ema_parameters(self) -> None:
        if not self.ema_model.steps:  # Until its first update, the model itself is the average.
            return
        models = self.ema_model.module, self.src_model
        for ours, theirs in zip(*(chain(m.parameters(), m.buffers()) for m in models), strict=True):
            average = ours.clone()
            ours.copy_(theirs)
            theirs.copy_(average)
        self._is_swapped = not self._is_swapped


def resume_average(runner: 'Runner', checkpoint: Checkpoint, path: str) -> None:
    """Swap the raw weights back into a checkpoint, and load the average into the EMA hook."""
    hook = next((h for h in runner.hooks if isinstance(h, mmengine.hooks.EMAHook)), None)
    stored = checkpoint.training.ema_weights if checkpoint.training else None
    if stored is None or not isinstance(hook, EMAHook | None):  # MMEngine's hook does this itself.
        return
    if not (are_weights(stored) and 'steps' in stored and stored['steps'].ndim == 0):
        raise FourdetError(f'{path} is damaged: its {_STATE} should hold weights and a step count.')
    require_fit(mismatches(runner.bare_model, stored, _PREFIX), path)
    _exchange_weights(checkpoint.weights, stored)
    if hook is not None:
        hook.before_run(runner)
        hook.ema_model.load_state_dict(stored, strict=False)


def _exchange_weights(weights: dict[str, Tensor], others: dict[str, Tensor]) -> None:
    for key in weights:
        weights[key], others[_PREFIX + key] = others[_PREFIX + key], weights[key]
