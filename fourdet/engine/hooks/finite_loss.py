"""Stops a run that has diverged."""

from typing import Any

from mmengine.hooks import Hook

from fourdet.errors import FourdetError
from fourdet.registry import HOOKS


@HOOKS.register_module()
class FiniteLossHook(Hook):
    """Raises at the first NaN or infinite loss, before it reaches a checkpoint."""

    priority = 'HIGHEST'

    def after_train_iter(
        self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if outputs['loss'].isfinite():
            return
        names = [key for key, value in outputs.items() if key != 'loss' and not value.isfinite()]
        videos = sorted({str(sample.get('video')) for sample in data_batch['data_samples']})
        raise FourdetError(
            f'Not finite at iteration {runner.iter + 1}: {", ".join(names)}. The batch held '
            f'{", ".join(videos)}. Check those videos, or lower the learning rate.'
        )
