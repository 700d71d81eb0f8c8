"""Saves a checkpoint when a run receives SIGTERM or Ctrl-C."""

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

# Asking the other processes about signals synchronises the GPU, so it is not done at every step.
_GPU_STEPS_BETWEEN_CHECKS = 10


class PreemptionHook(Hook):
    """On SIGTERM or Ctrl-C, finishes the optimiser step, saves a checkpoint and exits.

    The exit status is 128 plus the signal's number. A second Ctrl-C stops the run immediately. The
    Runner adds this hook to every run that saves checkpoints.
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
        """Restore the signal handlers that were installed before training."""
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
        # Only Ctrl-C counts twice. SIGTERM often arrives from both the scheduler and the launcher.
        if number == self._received == signal.SIGINT:
            raise KeyboardInterrupt
        self._received = number

    def _stop_if_asked(self, runner: 'Runner', epoch: int, iteration: int) -> None:
        if not runner.optim_wrapper.should_update():
            return
        number = self._received
        if runner.world_size > 1:  # One process may get the signal a step before the others.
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
        barrier()  # Wait for the checkpoint, since a launcher kills all processes when one exits.
        raise SystemExit(128 + number)
