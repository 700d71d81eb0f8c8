"""Training loops that resume at any step, without repeating or skipping a validation."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import mmengine.runner
from torch import nn

from fourdet.registry import LOOPS

from .hooks.validation_history import VALIDATED_ITER
from .sampler import SeededSampler


def _is_unvalidated(runner: Any) -> bool:
    """Whether the run resumes from a checkpoint that was saved before its step was validated."""
    return runner.iter > 0 and runner.message_hub.get_info(VALIDATED_ITER) != runner.iter


@LOOPS.register_module()
class EpochBasedTrainLoop(mmengine.runner.EpochBasedTrainLoop):
    """Resumes in the middle of an epoch, and catches up on a validation that was interrupted."""

    def run(self) -> nn.Module:
        self.runner.call_hook('before_train')
        if _is_unvalidated(self.runner) and not self._batches_done():
            self._validate_if_due()
        while self._epoch < self._max_epochs and not self.stop_training:
            self.run_epoch()
            self._validate_if_due()
        self.runner.call_hook('after_train')
        return self.runner.model

    def run_epoch(self) -> None:
        self.runner.call_hook('before_train_epoch')
        self.runner.model.train()
        done = self._batches_done()
        for batch_idx, batch in enumerate(self._batches_after(done), done):
            self.run_iter(batch_idx, batch)
        self.runner.call_hook('after_train_epoch')
        self._epoch += 1

    def _batches_done(self) -> int:
        return max(0, self._iter - self._epoch * len(self.dataloader))

    def _batches_after(self, done: int) -> Iterator[Any]:
        sampler, batch_size = self.dataloader.sampler, self.dataloader.batch_size
        if not (isinstance(sampler, SeededSampler) and batch_size):
            return islice(self.dataloader, done, None)
        sampler.clips_done = done * batch_size  # Skip those clips without loading them.
        return iter(self.dataloader)

    def _validate_if_due(self) -> None:
        self._decide_current_val_interval()
        due = self._epoch % self.val_interval == 0 or self._epoch == self._max_epochs
        if self.runner.val_loop is not None and self._epoch >= self.val_begin and due:
            self.runner.val_loop.run()


@LOOPS.register_module()
class IterBasedTrainLoop(mmengine.runner.IterBasedTrainLoop):
    """Catches up on the validation of the step that it resumes from. MMEngine's loop skips it."""

    def run(self) -> Any:
        self.runner.call_hook('before_train')
        if _is_unvalidated(self.runner):
            self._validate_if_due()
        self.runner.call_hook('before_train_epoch')  # The whole run counts as one epoch.
        batches = islice(self.dataloader_iterator, self._iter, None)
        while self._iter < self._max_iters and not self.stop_training:
            self.runner.model.train()
            self.run_iter(next(batches))
            self._validate_if_due()
        self.runner.call_hook('after_train_epoch')
        self.runner.call_hook('after_train')
        return self.runner.model

    def _validate_if_due(self) -> None:
        self._decide_current_val_interval()
        due = self._iter % self.val_interval == 0 or self._iter == self._max_iters
        if self.runner.val_loop is not None and self._iter >= self.val_begin and due:
            self.runner.val_loop.run()
