"""Measures time, memory use and the machine's peak speed."""

import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import psutil
import torch

from fourdet.engine.machine import device_name
from fourdet.engine.optim.precision import has_bf16
from fourdet.models.layers.linear import linear_by_convolution

Row = dict[str, Any]
_LEAST_SECONDS = 0.3
_PEAK_SIZE = {'cpu': 2048, 'cuda': 8192}


def seconds_of(work: Callable[[], Any], device: str) -> float:
    """Time one call, including any work that it queues on the GPU."""
    synchronize = torch.cuda.synchronize if device == 'cuda' else lambda: None
    synchronize()
    start = time.perf_counter()
    work()
    synchronize()
    return time.perf_counter() - start


def summarize(seconds: Sequence[float]) -> Row:
    """The median and the interquartile range, in milliseconds."""
    low, median, high = 1000 * np.percentile(seconds, [25, 50, 75])
    return {'ms': float(median), 'spread_ms': float(high - low)}


def timed(work: Callable[[], Any], device: str, repeats: int, items: int = 1) -> Row:
    """Time ``work`` after a warm-up, and divide by its ``items``. Short work gets more repeats."""
    work()
    seconds = [seconds_of(work, device) for _ in range(repeats)]
    while sum(seconds) < _LEAST_SECONDS:
        seconds.append(seconds_of(work, device))
    return summarize([each / items for each in seconds])


def peak_gigabytes(work: Callable[[], Any], device: str) -> float:
    """The peak memory during a call: resident memory on a CPU, or allocated tensors on a GPU."""
    if device == 'cuda':
        torch.cuda.reset_peak_memory_stats()
        work()
        return torch.cuda.max_memory_allocated() / 1e9
    process, done = psutil.Process(), threading.Event()
    readings = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.002):
            readings.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    try:
        work()
    finally:
        done.set()
    return max(readings) / 1e9


def describe_machine(device: str) -> Row:
    """Name the hardware, and measure its peak speed on large matrix products in GFLOP/s."""
    size = _PEAK_SIZE[device]
    a, b = torch.randn(2, size, size, device=device)
    products = {'mm_gflops': partial(torch.mm, a, b)}
    if device == 'cpu':
        products['onednn_gflops'] = partial(linear_by_convolution, a, b)
    if has_bf16(device):
        products['bf16_gflops'] = partial(torch.mm, a.bfloat16(), b.bfloat16())
    rates = {
        name: 2 * size**3 / min(seconds_of(work, device) for _ in range(6)) / 1e9
        for name, work in products.items()
    }
    name = device_name(device)
    return {'device': name, 'threads': torch.get_num_threads(), 'torch': torch.__version__, **rates}
