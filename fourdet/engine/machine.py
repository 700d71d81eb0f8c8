"""Sets up a run on its machine: the device, the threads, the workers and the process group."""

import ctypes
import datetime
import os
import platform
import subprocess
from pathlib import Path
from typing import Any

import mmengine.device.utils
import psutil
import torch
import torch.distributed
from mmengine.device import get_device

from fourdet.errors import FourdetError
from fourdet.ops.devices import usable_device
from fourdet.ops.sharing import share_cores, usable_cores

_CONTAINER_LIMITS = ('/sys/fs/cgroup/memory.max', '/sys/fs/cgroup/memory/memory.limit_in_bytes')
_MOST_WORKERS = 16
# glibc's numbers for these settings, from malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
# Each launcher's variables for the rank, the number of processes, and the rank on this machine.
_RANK_VARIABLES = {
    'pytorch': ('RANK', 'WORLD_SIZE', 'LOCAL_RANK'),
    'slurm': ('SLURM_PROCID', 'SLURM_NTASKS', 'SLURM_LOCALID'),
    'mpi': ('OMPI_COMM_WORLD_RANK', 'OMPI_COMM_WORLD_SIZE', 'OMPI_COMM_WORLD_LOCAL_RANK'),
}


def device_name(device: str) -> str:
    """Return the model name of the GPU for ``'cuda'``, and otherwise that of the CPU."""
    if device == 'cuda':
        return torch.cuda.get_device_name()
    listing = Path('/proc/cpuinfo')
    lines = listing.read_text().splitlines() if listing.exists() else []
    names = (line.partition(':')[2].strip() for line in lines if line.startswith('model name'))
    return next(names, platform.processor())


def memory() -> tuple[float, float]:
    """Return the free and total bytes of this process's GPU, or of its share of the main memory."""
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
    """Choose the number of data workers: one for each spare core, and none for a CPU run."""
    if get_device() == 'cpu':
        return 0
    return max(1, min(len(usable_cores()) // _local_ranks() - 1, _MOST_WORKERS))


def tune_cpu() -> None:
    """Set this process up for training on the CPU."""
    _keep_freed_memory()
    share_cores()


def _keep_freed_memory() -> None:
    """Make glibc keep freed memory. Otherwise every step would pay for new page faults."""
    if platform.libc_ver()[0] == 'glibc':
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)  # This is the largest value that glibc accepts.
        mallopt(_M_TRIM_THRESHOLD, 2**30)


def _local_ranks() -> int:
    return int(os.environ.get('LOCAL_WORLD_SIZE', 1))


def select_device(name: str | None, distributed: bool) -> None:
    """Make MMEngine use this device in this process. With None, keep the one that it detected."""
    # Do not test the default GPU, because every process would then open the first one.
    if name is None and get_device() != 'mps':
        return
    if distributed and ':' in str(name):
        raise FourdetError(
            f'--device {name} would put every rank on one GPU. Give --device cuda, and choose '
            'the GPUs with CUDA_VISIBLE_DEVICES.'
        )
    device = usable_device(name or get_device())
    if device.type == 'cuda' and device.index is not None:
        torch.cuda.set_device(device)
    mmengine.device.utils.DEVICE = device.type  # MMEngine has no function to set this.


def prepare_process_group(launcher: str, dist_cfg: dict[str, Any]) -> dict[str, Any]:
    """Set the port. On CPUs, also start the process group, which MMEngine cannot do there.

    Returns:
        The rest of ``dist_cfg``, for ``init_dist``.
    """
    dist_cfg = dict(dist_cfg)
    port = dist_cfg.pop('port', None)  # init_process_group has no such argument.
    if 'MASTER_PORT' not in os.environ or (port and launcher == 'slurm'):
        os.environ['MASTER_PORT'] = str(port or 29500)
    if get_device() == 'cpu':
        _set_torchrun_variables(launcher)
        timeout = dist_cfg.get('timeout')
        limit = datetime.timedelta(seconds=timeout) if timeout else None
        torch.distributed.init_process_group('gloo', dist_cfg.get('init_method'), limit)
    return dist_cfg


def _set_torchrun_variables(launcher: str) -> None:
    for name, source in zip(_RANK_VARIABLES['pytorch'], _RANK_VARIABLES[launcher], strict=True):
        if source not in os.environ:
            raise FourdetError(
                f'--launcher {launcher} needs {source}, which the launcher sets. Start the run '
                'with tools/dist_train.sh or tools/slurm_train.sh, or leave the flag out.'
            )
        os.environ[name] = os.environ[source]
    if launcher == 'slurm' and 'MASTER_ADDR' not in os.environ:
        command = ['scontrol', 'show', 'hostname', os.environ['SLURM_NODELIST']]
        os.environ['MASTER_ADDR'] = subprocess.check_output(command, text=True).split()[0]
