"""Keeps past validation scores in checkpoints, so that a resume changes no decision based on them.

MMEngine's ``EarlyStoppingHook`` keeps its best score and its patience only in memory. Replaying the
past scores restores that state, also for a subclass and after its settings have changed.
"""

from numbers import Real
from typing import TYPE_CHECKING, Any

from mmengine.hooks import EarlyStoppingHook, Hook

if TYPE_CHECKING:
    from ..runner import Runner

# These are keys in the message hub. They must not start with 'val', or MMEngine would log them.
VALIDATED_ITER = 'last_validated_iter'
HISTORY = 'past_validations'


class ValidationHistoryHook(Hook):
    """Records each validation during training, and replays them for early stopping on a resume.

    The Runner adds this hook to every run.
    """

    priority = 'BELOW_NORMAL'  # After the hooks that add metrics, and before a checkpoint is saved.

    def __init__(self) -> None:
        self._training = self._has_replayed = False

    def before_train(self, runner: 'Runner') -> None:
        self._training = True
        if not self._has_replayed:
            self._has_replayed = True
            _replay_early_stopping(runner)

    def after_train(self, runner: 'Runner') -> None:
        self._training = False

    def after_val_epoch(self, runner: 'Runner', metrics: Any = None) -> None:
        if not self._training:
            return
        scores = {key: float(value) for key, value in metrics.items() if _is_number(value)}
        latest = {'epoch': runner.epoch, 'iter': runner.iter, 'scores': scores}
        runner.message_hub.update_info(HISTORY, [*past_validations(runner), latest])
        runner.message_hub.update_info(VALIDATED_ITER, runner.iter)


def past_validations(runner: 'Runner') -> list[dict[str, Any]]:
    """Return the ``epoch``, ``iter`` and ``scores`` of each validation so far, oldest first."""
    return runner.message_hub.get_info(HISTORY, [])


def checked_history(stored: Any) -> list[dict[str, Any]]:
    """Convert a checkpoint's history to the expected types. This raises if it is damaged."""
    return [
        {
            'epoch': int(entry['epoch']),
            'iter': int(entry['iter']),
            'scores': {key: float(value) for key, value in entry['scores'].items()},
        }
        for entry in stored
    ]


def _replay_early_stopping(runner: 'Runner') -> None:
    hooks = [hook for hook in runner.hooks if isinstance(hook, EarlyStoppingHook)]
    for validation in past_validations(runner) if hooks else ():
        runner.train_loop.stop_training = False  # Only the latest validation can stop the run.
        for hook in hooks:
            if hook.monitor in validation['scores']:
                hook.after_val_epoch(runner, validation['scores'])


def _is_number(value: Any) -> bool:
    """Whether a metric is a single number, which may be a NumPy scalar or a tensor."""
    return isinstance(value.item() if getattr(value, 'ndim', None) == 0 else value, Real)
