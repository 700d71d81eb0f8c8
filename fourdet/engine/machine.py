"""What this machine offers a run, and how a run uses it well."""

import ctypes
import os
import platform
from pathlib import Path

import psutil
import torch
from mmengine.device import get_device

from fourdet.ops.sharing import share_cores, usable_cores

_CONTAINER_LIMITS = ('/sys/fs/cgroup/memory.max', '/sys/fs/cgroup/memory/memory.limit_in_bytes')
_MOST_WORKERS = 16
# glibc's numbers for these settings, from malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def device_name(device: str) -> str:
    """The model of the GPU, or else of the processor."""
    if device == 'cuda':
        return torch.cuda.get_device_name()
    listing = Path('/proc/cpuinfo')
    lines = listing.read_text().splitlines() if listing.exists() else []
    names = (line.partition(':')[2].strip() for line in lines if line.startswith('model name'))
    return next(names, platform.processor())


def memory() -> tuple[float, float]:
    """The free and the total bytes of this rank's GPU, or its share of the machine's memory."""
    if get_device() == 'cuda':
        free, total = torch.cuda.mem_get_info()
        return free + torch.cuda.memory_reserved() - torch.cuda.memory_allocated(), total
    machine = psutil.virtual_memory()
    free, total = machine.available, machine.total
    for path in map(Path, _CONTAINER_LIMITS):
        if path.is_file() and (limit := path.read_text().strip()).isdigit():
            free = min(free, int(limit) - psutil.Process().memory_info().rss)
            total = min(total, int(limit))
    return free / _local_ranks(), total / _local_ranks()


def default_workers() -> int:
    """A loader's data workers: the cores that a GPU leaves idle. On a CPU the model needs them."""
    if get_device() == 'cpu':
        return 0
    return max(1, min(len(usable_cores()) // _local_ranks() - 1, _MOST_WORKERS))


def tune_cpu() -> None:
    """Set this process up for training on the CPU."""
    _keep_freed_memory()
    share_cores()


def _keep_freed_memory() -> None:
    """By default glibc returns a step's memory to the system, and the next step faults it in."""
    if platform.libc_ver()[0] == 'glibc':
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)  # The most that it accepts.
        mallopt(_M_TRIM_THRESHOLD, 2**30)


def _local_ranks() -> int:
    return int(os.environ.get('LOCAL_WORLD_SIZE', 1))
