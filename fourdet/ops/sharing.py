"""Keeps PyTorch's CPU threads from spinning while other programs need the cores.

OpenMP's threads spin while they wait for each other. That is a quarter faster on an idle machine,
and up to ten times slower on a busy one. GNU OpenMP stops spinning whenever it manages more threads
than there are cores, so we park a spare team of threads for as long as the machine is busy. The
number of working threads stays the same, and so do the results.
"""

import ctypes
import functools
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
import torch

_SECONDS_BETWEEN_CHECKS = 0.25
# In cores. The system's own housekeeping takes less than this.
_MIN_COMPETING_LOAD = 0.2


def usable_cores() -> set[int]:
    """The cores that this process may run on. A cluster's job often gets only some."""
    if hasattr(os, 'sched_getaffinity'):
        return set(os.sched_getaffinity(0))
    return set(range(os.cpu_count() or 1))


def share_cores() -> None:
    """From now on, stop this process's threads from spinning whenever the cores are contested."""
    if torch.get_num_threads() > 1:
        _start_watching(os.getpid())


@functools.cache  # Once in each process.
def _start_watching(process_id: int) -> None:
    # Other OpenMP libraries, as on macOS and Windows, lack this function or the rule above.
    if hasattr(ctypes.CDLL(torch._C.__file__), 'GOMP_parallel'):
        arguments = (_contested_cores(torch.get_num_threads()),)
        threading.Thread(target=_watch, args=arguments, name='fourdet-cores', daemon=True).start()


def _watch(checks: Iterator[bool]) -> None:
    """Keep a team parked for as long as the checks find the cores contested."""
    for is_contested in checks:
        if is_contested:
            with _parked_team():
                while next(checks, False):
                    pass


def _contested_cores(threads: int) -> Iterator[bool]:
    """Again and again, whether other processes leave fewer cores than we have threads."""

    def others_seconds() -> float:
        times = psutil.cpu_times(percpu=True)
        own_cores = (each for core, each in enumerate(times) if core in cores)
        return sum(each.user + each.nice + each.system for each in own_cores) - time.process_time()

    cores = usable_cores()
    while True:
        start, before = time.monotonic(), others_seconds()
        time.sleep(_SECONDS_BETWEEN_CHECKS)
        taken = (others_seconds() - before) / (time.monotonic() - start)
        yield taken > max(0, len(cores) - threads) + _MIN_COMPETING_LOAD


@contextmanager
def _parked_team() -> Iterator[None]:
    """More idle OpenMP threads than cores. A team lives as long as the thread that started it."""
    released, library = threading.Event(), ctypes.CDLL(torch._C.__file__)

    def keep_team() -> None:
        library.GOMP_parallel(library.getpid, None, len(usable_cores()) + 1, 0)  # Any quick call.
        released.wait()

    threading.Thread(target=keep_team, daemon=True).start()
    try:
        yield
    finally:
        released.set()
