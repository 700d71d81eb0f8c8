"""Process groups on CPUs, which MMEngine's ``init_dist`` cannot start."""

import datetime
import os
import subprocess

import torch.distributed

# Where each launcher puts the rank, the number of ranks, and the rank on this machine.
_RANK_VARIABLES = {
    'pytorch': ('RANK', 'WORLD_SIZE', 'LOCAL_RANK'),
    'slurm': ('SLURM_PROCID', 'SLURM_NTASKS', 'SLURM_LOCALID'),
    'mpi': ('OMPI_COMM_WORLD_RANK', 'OMPI_COMM_WORLD_SIZE', 'OMPI_COMM_WORLD_LOCAL_RANK'),
}


def init_gloo(launcher: str, port: int | None = None, timeout: float | None = None) -> None:
    """Join the other ranks, with torchrun's variables set whichever launcher started them."""
    for name, source in zip(_RANK_VARIABLES['pytorch'], _RANK_VARIABLES[launcher], strict=True):
        os.environ[name] = os.environ[source]
    if launcher == 'slurm' and 'MASTER_ADDR' not in os.environ:
        command = ['scontrol', 'show', 'hostname', os.environ['SLURM_NODELIST']]
        os.environ['MASTER_ADDR'] = subprocess.check_output(command, text=True).split()[0]
    os.environ.setdefault('MASTER_PORT', str(port or 29500))
    limit = datetime.timedelta(seconds=timeout) if timeout else None
    torch.distributed.init_process_group('gloo', timeout=limit)
