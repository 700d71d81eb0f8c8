"""Runs serial kernels on several threads.

Numba's own ``parallel=True`` kills forked data workers and resets torch's thread count.
"""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch


@functools.cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    # One a process: a forked child inherits its parent's pool, but not the threads.
    return ThreadPoolExecutor(thread_name_prefix='fourdet-ops')


def run_split(kernel: Callable[..., None], num_items: int, *args: Any) -> None:
    """Call ``kernel(start, stop, *args)`` over all items, on as many threads as torch uses."""
    shares = max(1, min(torch.get_num_threads(), num_items))
    bounds = [num_items * share // shares for share in range(shares + 1)]
    others = [
        _pool(os.getpid()).submit(kernel, start, stop, *args)
        for start, stop in zip(bounds[1:-1], bounds[2:], strict=True)
    ]
    kernel(bounds[0], bounds[1], *args)
    for future in others:
        future.result()
