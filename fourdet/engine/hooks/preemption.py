"""Saves a run that is told to stop."""

import signal
import threading
from typing import Any

import torch
import torch.distributed
from mmengine.hooks import Hook
from mmengine.runner import EpochBasedTrainLoop

from .checkpointing import CheckpointHook


class PreemptionHook(Hook):
    """At SIGTERM or Ctrl-C, saves after the next optimiser step and exits with 128 + the signal.

    The Runner adds it to every run that saves checkpoints. A second Ctrl-C stops at once.
    """

    priority = 'LOWEST'

    def __init__(self, saver: CheckpointHook) -> None:
        self._saver, self._training, self._received = saver, False, 0
        self._handlers: dict[int, Any] = {}
        self._group: Any = None

    def before_train(self, runner: Any) -> None:
        self._training, self._received = True, 0
        if runner.world_size > 1 and self._group is None:  # On the host, so no GPU is waited for.
            self._group = torch.distributed.new_group(backend='gloo')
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
        self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        by_epoch = isinstance(runner.train_loop, EpochBasedTrainLoop)
        if not (by_epoch and self.end_of_epoch(runner.train_dataloader, batch_idx)):
            self._stop_if_asked(runner, runner.epoch, runner.iter + 1)

    def after_train_epoch(self, runner: Any) -> None:
        if isinstance(runner.train_loop, EpochBasedTrainLoop):
            self._stop_if_asked(runner, runner.epoch + 1, runner.iter)

    def after_val_iter(
        self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if self._training and runner.iter:
            self._stop_if_asked(runner, runner.epoch, runner.iter)

    def _note(self, number: int, frame: Any) -> None:
        # SIGTERM often comes twice: from the scheduler, and passed on by the launcher.
        if number == self._received == signal.SIGINT:
            raise KeyboardInterrupt
        self._received = number

    def _stop_if_asked(self, runner: Any, epoch: int, iteration: int) -> None:
        if not runner.optim_wrapper.should_update():
            return
        number = self._received
        if self._group is not None:  # One rank may hear of it a step before the others.
            heard = torch.tensor(number)
            torch.distributed.all_reduce(heard, torch.distributed.ReduceOp.MAX, self._group)
            number = int(heard)
        if not number:
            return
        path = self._saver.save_now(runner, epoch, iteration)
        runner.logger.warning(
            f'Stopped by {signal.Signals(number).name} after iteration {iteration}, and saved '
            f'{path}. Go on with --resume.'
        )
        if self._group is not None:  # A launcher ends all ranks once one has left.
            torch.distributed.barrier(self._group)
        raise SystemExit(128 + number)
