"""Decides when checkpoints are saved and deleted, and keeps runs from overwriting each other."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mmengine.hooks
from mmengine.device import get_device
from mmengine.dist import is_main_process
from mmengine.hooks import Hook

from fourdet.checkpoint import require_file
from fourdet.errors import FourdetError
from fourdet.registry import HOOKS

from ..pretrained import pretrained_files
from ..resume.run_folder import Origin, with_iteration

if TYPE_CHECKING:
    from ..runner import Runner

_KEPT = 'kept_checkpoints'


@HOOKS.register_module()
class CheckpointHook(mmengine.hooks.CheckpointHook):
    """MMEngine's checkpoint hook, made safe against interruptions.

    An old checkpoint is deleted only after the new one has been written. Checkpoints are saved only
    between optimiser steps, because they do not store gradients.

    Args:
        interval: The number of epochs, or iterations, between checkpoints. On a CPU, the default is
            every epoch. On a GPU, where an epoch may take seconds, the default is to use only
            ``minutes``.
        minutes: Also save whenever this many minutes have passed since the last checkpoint.
        kwargs: As in MMEngine. ``out_dir`` must be local.

    Example:
        >>> default_hooks = dict(checkpoint=dict(interval=5, save_best='accuracy/top1'))
    """

    file_backend: Any

    def __init__(
        self, interval: int | None = None, *args: Any, minutes: float | None = 10, **kwargs: Any
    ) -> None:
        super().__init__(-1 if interval is None else interval, *args, **kwargs)
        if interval is None and self.by_epoch and get_device() == 'cpu':
            self.interval = 1
        self.minutes = minutes

    def before_train(self, runner: 'Runner') -> None:
        super().before_train(runner)
        self._is_due, self._saved_at, self._saved_iter = False, time.monotonic(), runner.iter
        # This list comes from a checkpoint and names files to delete, so check it first.
        listed = runner.message_hub.get_info(_KEPT)
        listed = [name for name in listed if type(name) is str] if type(listed) is list else []
        self._extra: str | None = None
        self._kept = [path.name for path in runner.run_folder.resumable() if path.name in listed]

    def after_train_iter(
        self, runner: 'Runner', batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if not self.by_epoch:
            self._is_due |= self.every_n_train_iters(runner, self.interval, self.save_begin)
            self._is_due |= self.save_last and self.is_last_train_iter(runner)
        if not runner.optim_wrapper.should_update():
            return
        if self._is_due:
            runner.logger.info(f'Saving checkpoint at {runner.iter + 1} iterations')
            self._save_checkpoint(runner)
            self._is_due = False
        elif self._is_late() and not self.end_of_epoch(runner.train_dataloader, batch_idx):
            self._save_by_time(runner, runner.epoch, runner.iter + 1)

    def after_train_epoch(self, runner: 'Runner') -> None:
        super().after_train_epoch(runner)
        if self.by_epoch and self._is_late():
            self._save_by_time(runner, runner.epoch + 1, runner.iter)

    def after_train(self, runner: 'Runner') -> None:
        if self.save_last and self._saved_iter != runner.iter:  # The run was stopped early.
            self.save_now(runner, runner.epoch, runner.iter)
        super().after_train(runner)

    def _save_by_time(self, runner: 'Runner', epoch: int, iteration: int) -> None:
        # If there is also an interval, a timed checkpoint does not count towards max_keep_ckpts,
        # and is deleted when the next checkpoint is saved.
        self.save_now(runner, epoch, iteration, is_extra=self.interval > 0)

    def _is_late(self) -> bool:
        # The ranks' clocks may disagree. That does no harm, since only the first rank writes.
        return self.minutes is not None and time.monotonic() - self._saved_at > 60 * self.minutes

    def after_val_epoch(self, runner: 'Runner', metrics: dict) -> None:
        if hasattr(self, '_kept'):  # A validation outside training saves nothing.
            super().after_val_epoch(runner, metrics)

    def save_now(self, runner: 'Runner', epoch: int, iteration: int, is_extra: bool = False) -> str:
        """Save a resumable checkpoint at this epoch and iteration, and return its path."""
        name = self.filename_tmpl.format(epoch if self.by_epoch else iteration)
        if self.by_epoch and iteration != epoch * len(runner.train_dataloader):
            name = with_iteration(name, iteration)
        is_whole = self.save_optimizer and self.save_param_scheduler
        if not (is_whole and self.last_ckpt == str(Path(self.out_dir, name))):
            self._save(runner, name, {'epoch': epoch, 'iter': iteration}, True, is_extra)
        return self.last_ckpt

    def _save_checkpoint_with_step(self, runner: 'Runner', step: int, meta: dict) -> None:
        self._save(runner, self.filename_tmpl.format(step), meta)

    def _save(
        self, runner: 'Runner', name: str, meta: dict, whole: bool = False, is_extra: bool = False
    ) -> None:
        self._kept = [*(other for other in self._kept if other != name), name]
        # The saved list still names the files that are about to be deleted. If the run is killed
        # before it deletes them, the resumed run will.
        runner.message_hub.update_info(_KEPT, self._kept)
        runner.save_checkpoint(
            self.out_dir,
            name,
            save_optimizer=whole or self.save_optimizer,
            save_param_scheduler=(whole or self.save_param_scheduler)
            and runner.param_schedulers is not None,
            meta=meta,
            by_epoch=self.by_epoch,
            **self.args,
        )
        self._saved_at, self._saved_iter = time.monotonic(), meta['iter']
        self.last_ckpt: str = str(Path(self.out_dir, name))
        runner.message_hub.update_info('last_ckpt', self.last_ckpt)
        surplus = [self._extra] if self._extra and self._extra != name else []
        self._extra = name if is_extra else None
        counted = [other for other in self._kept if other not in (*surplus, self._extra)]
        surplus += counted[: -self.max_keep_ckpts] if self.max_keep_ckpts > 0 else []
        self._kept = [other for other in self._kept if other not in surplus]
        if is_main_process():
            runner.run_folder.mark_latest(self.last_ckpt)
            for old in surplus:
                Path(self.out_dir, old).unlink(missing_ok=True)

    def _save_best_checkpoint(self, runner: 'Runner', metrics: dict) -> None:
        backend, self.file_backend = self.file_backend, _RemovingLater(self.file_backend)
        try:
            super()._save_best_checkpoint(runner, metrics)
        finally:
            outdone, self.file_backend = self.file_backend.removed, backend
        current = [vars(self).get('best_ckpt_path')]
        current += vars(self).get('best_ckpt_path_dict', {}).values()
        for path in outdone:
            if path not in current:
                backend.remove(path)


class _RemovingLater:
    """A file backend that lists the files that it is asked to remove, without removing them."""

    def __init__(self, backend: Any) -> None:
        self._backend = backend
        self.removed: list[str] = []
        self.remove = self.removed.append

    def __getattr__(self, name: str) -> Any:
        return getattr(self._backend, name)


class FolderClaimHook(Hook):
    """Keeps a run from overwriting another's checkpoints. The Runner adds this hook itself."""

    priority = 'HIGHEST'
    _waiting: Origin | None = None

    def claim(self, runner: 'Runner', origin: Origin, resumes_here: bool, overwrite: bool) -> None:
        """Take over the work directory, or raise an error if it has another run's checkpoints.

        Args:
            origin: The checkpoint that this run starts from.
            resumes_here: The checkpoints in the folder belong to this run.
            overwrite: Delete another run's checkpoints instead of raising an error.
        """
        folder = runner.run_folder
        old = [] if resumes_here else folder.checkpoints()
        if old and not overwrite:
            raise FourdetError(
                f'{folder.folder} contains checkpoints of an earlier run, such as {old[-1].name}. '
                'Continue that run with --resume, give another --work-dir, or delete them with '
                '--overwrite.'
            )
        for start in filter(None, [origin.checkpoint, *pretrained_files(runner.bare_model)]):
            if old and require_file(start).resolve() in map(Path.resolve, old):
                raise FourdetError(
                    f'--overwrite would delete {start}, which the run starts from. '
                    'Give another --work-dir.'
                )
        if old:  # Delete them only after the new run has passed its checks.
            self._waiting = origin
        else:
            self._take(runner, origin, clear=not resumes_here)

    def _before_epoch(self, runner: 'Runner', mode: str = 'train') -> None:
        if self._waiting and mode != 'test':
            origin, self._waiting = self._waiting, None
            self._take(runner, origin, clear=True)

    @staticmethod
    def _take(runner: 'Runner', origin: Origin, clear: bool) -> None:
        if runner.rank == 0:
            if not runner.run_folder.holds_resumed(origin):
                runner.run_folder.note_origin(origin)
            if clear:
                runner.run_folder.clear()
        runner.dump_config(replace=True)
