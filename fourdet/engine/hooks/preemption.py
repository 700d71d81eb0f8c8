"""Saves a run that is told to stop."""

import signal
import threading
from typing import TYPE_CHECKING, Any

import torch
from mmengine.device import get_device
from mmengine.dist import all_reduce, barrier
from mmengine.hooks import Hook
from mmengine.runner import EpochBasedTrainLoop

from ..console import short_path
from .checkpointing import CheckpointHook

if TYPE_CHECKING:
    from ..runner import Runner

# Asking the other ranks makes the host wait for its GPU, so there it is not done at every step.
_GPU_STEPS_BETWEEN_CHECKS = 10


class PreemptionHook(Hook):
    """At SIGTERM or Ctrl-C, saves after the next optimiser step and exits with 128 + the signal.

    The Runner adds it to every run that saves checkpoints. A second Ctrl-C stops at once.
    """

    priority = 'LOWEST'

    def __init__(self, saver: CheckpointHook) -> None:
        self._saver, self._training, self._received = saver, False, 0
        self._handlers: dict[int, Any] = {}

    def before_train(self, runner: 'Runner') -> None:
        self._training, self._received = True, 0
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):
                self._handlers[number] = signal.signal(number, self._note)

    def release(self) -> None:
        """Give the signals back to their earlier handlers."""
        self._training = False
        while self._handlers:
            number, handler = self._handlers.popitem()
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def after_train_iter(
        self, runner: 'Runner', batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        by_epoch = isinstance(runner.train_loop, EpochBasedTrainLoop)
        ends_epoch = by_epoch and self.end_of_epoch(runner.train_dataloader, batch_idx)
        steps = _GPU_STEPS_BETWEEN_CHECKS if runner.world_size > 1 and get_device() != 'cpu' else 1
        if not ends_epoch and self.every_n_train_iters(runner, steps * runner.accumulation):
            self._stop_if_asked(runner, runner.epoch, runner.iter + 1)

    def after_train_epoch(self, runner: 'Runner') -> None:
        if isinstance(runner.train_loop, EpochBasedTrainLoop):
            self._stop_if_asked(runner, runner.epoch + 1, runner.iter)

    def after_val_iter(
        self, runner: 'Runner', batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if self._training and runner.iter:
            self._stop_if_asked(runner, runner.epoch, runner.iter)

    def _note(self, number: int, frame: Any) -> None:
        # SIGTERM often comes twice: from the scheduler, and passed on by the launcher.
        if number == self._received == signal.SIGINT:
            raise KeyboardInterrupt
        self._received = number

    def _stop_if_asked(self, runner: 'Runner', epoch: int, iteration: int) -> None:
        if not runner.optim_wrapper.should_update():
            return
        number = self._received
        if runner.world_size > 1:  # One rank may hear of it a step before the others.
            heard = torch.tensor(number)
            all_reduce(heard, 'max')
            number = int(heard)
        if not number:
            return
        path = self._saver.save_now(runner, epoch, iteration)
        runner.logger.warning(
            f'Stopped by {signal.Signals(number).name} after iteration {iteration}, and saved '
            f'{short_path(path)}. {runner.how_to_go_on}'
        )
        barrier()  # A launcher ends all ranks once one has left.
        raise SystemExit(128 + number)
