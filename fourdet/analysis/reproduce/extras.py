"""What a table can measure besides a config's own metrics: cost, robustness and the best epoch."""

import json
import statistics
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from numbers import Real
from pathlib import Path
from typing import Any

import torch
from mmengine.device import get_device
from mmengine.hooks import Hook

from fourdet.engine import Runner
from fourdet.io.atomic import atomic_path

from ..benchmark.serving import measure_latency
from ..robustness import scores_when_corrupted, strongest_corruptions

_LATENCY_REPEATS = 100
_EPOCH_SCORES = 'test_scores_by_epoch.json'


class EveryEpochTestHook(Hook):
    """Scores the test split after every epoch, as most papers do, and writes the scores to a file.

    They change nothing about the training, and they choose no checkpoint.

    Args:
        untimed: Makes the context in which the tests run, so that they do not count as training.
    """

    def __init__(self, untimed: Callable[[], AbstractContextManager]) -> None:
        self._untimed = untimed

    def after_train_epoch(self, runner: Runner) -> None:
        with self._untimed(), torch.random.fork_rng():
            # The loop calls the hooks that swap in averaged weights and leave out leaked videos.
            scores = numbers_in(runner.test_loop.run())
            earlier = _epoch_scores(runner)[: runner.epoch]  # A resumed run may repeat an epoch.
            with atomic_path(Path(runner.work_dir, _EPOCH_SCORES)) as temporary:
                temporary.write_text(json.dumps([*earlier, scores]))


def numbers_in(metrics: Mapping[str, Any]) -> dict[str, float]:
    """Keep the metrics that are single numbers."""
    return {key: round(float(x), 6) for key, x in metrics.items() if isinstance(x, Real)}


def _epoch_scores(runner: Runner) -> list[dict[str, float]]:
    path = Path(runner.work_dir, _EPOCH_SCORES)
    return json.loads(path.read_text()) if path.exists() else []


def _best_epoch(runner: Runner) -> dict[str, float]:
    epochs = _epoch_scores(runner)
    keys = epochs[-1] if epochs else ()
    return {f'{key}@best_epoch': max(scores[key] for scores in epochs) for key in keys}


def _cost(runner: Runner) -> dict[str, float]:
    return {
        'cost/parameters': sum(weight.numel() for weight in runner.bare_model.parameters()),
        'cost/latency_ms': measure_latency(runner.cfg, get_device(), _LATENCY_REPEATS)[0]['ms'],
    }


def _robustness(runner: Runner) -> dict[str, float]:
    rows = scores_when_corrupted(runner, strongest_corruptions())
    scores = {f'robustness/{row["corruption"]}': row['top1'] for row in rows}
    return {**scores, 'robustness/mean': statistics.mean(scores.values())}


EXTRAS: dict[str, Callable[[Runner], dict[str, float]]] = {
    'best_epoch': _best_epoch,
    'cost': _cost,
    'robustness': _robustness,
}
"""The further metrics that a stage can ask for. Each takes a runner that has just been tested."""
