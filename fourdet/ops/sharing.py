"""Stops PyTorch's CPU threads from busy-waiting while other programs need the cores.

OpenMP threads spin while they wait for each other. That is about 25% faster on an idle machine, but
up to ten times slower on a busy one. GNU OpenMP stops spinning whenever it manages more threads
than there are cores, so we keep a spare team of idle ("parked") threads for as long as the machine
is busy. The number of working threads does not change, and neither do the results.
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
# The load from other programs, in cores, above which the machine counts as busy. The operating
# system's background work stays below it.
_MIN_COMPETING_LOAD = 0.2


def usable_cores() -> set[int]:
    """Return the ids of the cores that this process may use, which on a cluster may be few."""
    if hasattr(os, 'sched_getaffinity'):
        return set(os.sched_getaffinity(0))
    return set(range(os.cpu_count() or 1))


def share_cores() -> None:
    """Start a background thread that turns off busy-waiting whenever the machine is busy."""
    if torch.get_num_threads() > 1:
        _start_watching(os.getpid())


@functools.cache  # Start only one thread in each process.
def _start_watching(process_id: int) -> None:
    # This works only with GNU OpenMP, so not on macOS or Windows.
    if hasattr(ctypes.CDLL(torch._C.__file__), 'GOMP_parallel'):
        arguments = (_contested_cores(torch.get_num_threads()),)
        threading.Thread(target=_watch, args=arguments, name='fourdet-cores', daemon=True).start()


def _watch(checks: Iterator[bool]) -> None:
    """Keep a team parked for as long as the checks report that the machine is busy."""
    for is_contested in checks:
        if is_contested:
            with _parked_team():
                while next(checks, False):
                    pass


def _contested_cores(threads: int) -> Iterator[bool]:
    """Yield, at regular intervals, whether other programs leave fewer free cores than threads."""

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
    """Keep more idle OpenMP threads alive than there are cores.

    An OpenMP team lives as long as the thread that started it.
    """
    released, library = threading.Event(), ctypes.CDLL(torch._C.__file__)

    def keep_team() -> None:
        # The team has to run some function to be created, and getpid returns at once.
        library.GOMP_parallel(library.getpid, None, len(usable_cores()) + 1, 0)
        released.wait()

    threading.Thread(target=keep_team, daemon=True).start()
    try:
        yield
    finally:
        released.set()
