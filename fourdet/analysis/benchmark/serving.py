"""The benchmarks that need real data: prediction latency, and the time spent loading clips."""

import itertools
import tempfile
import time
from contextlib import suppress
from typing import Any

import numpy as np
import psutil
import torch
from mmengine.config import Config
from mmengine.dataset import default_collate
from mmengine.hooks import Hook
from mmengine.registry import init_default_scope

from fourdet.config.loading import require_keys
from fourdet.engine import Runner
from fourdet.errors import FourdetError
from fourdet.registry import DATASETS, MODELS, build_part

from .measure import Row, peak_gigabytes, summarize, timed

_WARM_UP_STEPS = 3


def measure_latency(cfg: Config, device: str, repeats: int) -> list[Row]:
    """Time one test clip from its cached points to a prediction. The weights are random."""
    require_keys(cfg, 'model', 'test_dataloader')
    init_default_scope('fourdet')
    dataset = build_part(DATASETS, cfg.test_dataloader.dataset)
    model = build_part(MODELS, cfg.model).to(device).eval()
    clips = itertools.cycle(torch.randperm(len(dataset)).tolist())

    @torch.inference_mode()
    def predict() -> None:
        model.test_step(default_collate([dataset[next(clips)]]))

    row = {'case': 'points to prediction', **timed(predict, device, repeats)}
    return [{**row, 'peak_gb': peak_gigabytes(predict, device)}]


class _StopTraining(Exception):
    pass


class _Stopwatch(Hook):
    priority = 'LOWEST'

    def __init__(self, steps: int) -> None:
        self.steps, self.first_step_end = steps, 0.0
        self.waits: list[float] = []
        self.totals: list[float] = []
        self.cpu_marks: list[float] = []  # This thread's CPU seconds at each step's start and end.

    def before_train_iter(self, *args: Any, **kwargs: Any) -> None:
        self.cpu_marks.append(time.thread_time())

    def after_train_iter(self, runner: Any, *args: Any, **kwargs: Any) -> None:
        self.cpu_marks.append(time.thread_time())
        self.first_step_end = self.first_step_end or time.time()
        if runner.iter >= _WARM_UP_STEPS:
            self.waits.append(runner.message_hub.get_scalar('train/data_time').current())
            self.totals.append(runner.message_hub.get_scalar('train/time').current())
        if len(self.totals) >= self.steps:
            raise _StopTraining


def measure_loader(cfg: Config, steps: int) -> list[Row]:
    """Start training, time this many steps, and then discard the run."""
    stopwatch = _Stopwatch(steps)
    with tempfile.TemporaryDirectory() as folder, suppress(_StopTraining):
        cfg.merge_from_dict(
            {'work_dir': folder, 'log_level': 'ERROR', 'default_hooks.checkpoint': None}
        )
        runner = Runner.from_cfg(cfg)
        runner.register_hook(stopwatch)
        runner.train()
    if not stopwatch.totals:
        raise FourdetError(
            f'Training ends within the {_WARM_UP_STEPS} warm-up steps, so there is nothing to time.'
        )
    start_up = stopwatch.first_step_end - psutil.Process().create_time()
    share = sum(stopwatch.waits) / sum(stopwatch.totals)
    spans = np.diff(stopwatch.cpu_marks)[2 * _WARM_UP_STEPS - 1 :]
    loading, cpu_share = spans[::2].tolist(), float(spans[::2].sum() / spans.sum())
    return [
        {'case': 'process start to first step', 'ms': 1000 * start_up},
        {'case': 'whole step', **summarize(stopwatch.totals)},
        {'case': 'waiting for clips', **summarize(stopwatch.waits), 'share_of_step': share},
        {'case': 'waiting, in CPU time', **summarize(loading), 'share_of_step': cpu_share},
    ]
