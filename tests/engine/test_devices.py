"""The code paths for GPUs, with stand-ins for the calls that need one."""

import os
from types import SimpleNamespace
from unittest import mock

import pytest
import torch
from mmengine.device import get_device

from fourdet.cli import main
from fourdet.engine import Runner
from fourdet.engine.hooks import preemption
from fourdet.engine.machine import select_device
from fourdet.errors import FourdetError
from tests.helpers import FINETUNE, config_file

VARIABLES = {
    'pytorch': {'RANK': '0', 'WORLD_SIZE': '1', 'LOCAL_RANK': '0'},
    'slurm': {
        'SLURM_PROCID': '0',
        'SLURM_NTASKS': '1',
        'SLURM_LOCALID': '0',
        'SLURM_NODELIST': 'a',
    },
    'mpi': {f'OMPI_COMM_WORLD_{name}': '0' for name in ('RANK', 'SIZE', 'LOCAL_RANK')},
}


@pytest.fixture
def on_gpu(monkeypatch):
    monkeypatch.setattr('mmengine.device.utils.DEVICE', 'cuda')


@pytest.mark.parametrize('launcher', VARIABLES)
def test_the_port_reaches_nccl_through_the_environment(on_gpu, monkeypatch, launcher):
    join = mock.create_autospec(torch.distributed.init_process_group)
    monkeypatch.setattr(torch.distributed, 'init_process_group', join)
    monkeypatch.setattr(torch.cuda, 'set_device', lambda _: None)
    monkeypatch.setattr('subprocess.getoutput', lambda _: '127.0.0.1')
    runner = Runner.__new__(Runner)
    runner._launcher, runner._distributed = launcher, True
    with mock.patch.dict(os.environ, VARIABLES[launcher], MASTER_ADDR='127.0.0.1'):
        os.environ.pop('MASTER_PORT', None)
        runner.setup_env({'dist_cfg': {'backend': 'nccl', 'port': 12345}})
        assert os.environ['MASTER_PORT'] == '12345'
    join.assert_called_once_with(backend='nccl')


def test_gpu_ranks_agree_on_a_stop_in_their_own_group_and_not_at_every_step(on_gpu, monkeypatch):
    monkeypatch.setattr(torch.distributed, 'new_group', None)
    asked, hook = [], preemption.PreemptionHook(saver=None)
    monkeypatch.setattr(preemption, 'all_reduce', lambda *_: asked.append(runner.iter + 1))
    runner = SimpleNamespace(world_size=2, accumulation=2, epoch=0, train_loop=None)
    runner.optim_wrapper = mock.Mock()
    hook.before_train(runner)
    hook.release()
    for runner.iter in range(45):
        hook.after_train_iter(runner, runner.iter)
    assert asked == [20, 40]


def test_device_flag_beats_the_gpu_that_was_found(on_gpu, tmp_path):
    config = config_file(FINETUNE, tmp_path, train_cfg__max_epochs=1, default_hooks__preflight=None)
    assert main(['train', config, '--device', 'cpu']) == 0 and get_device() == 'cpu'


@pytest.mark.parametrize('name', [None, 'mps'])
def test_mps_is_passed_over(monkeypatch, name):
    monkeypatch.setattr('mmengine.device.utils.DEVICE', 'mps')
    with pytest.warns(UserWarning, match='MPS'):
        select_device(name, distributed=False)
    assert get_device() == 'cpu'


@pytest.mark.parametrize(
    ('name', 'distributed', 'cause'),
    [
        ('gpu', False, '--device gpu: '),
        ('cuda:99', False, 'cuda:99: '),
        ('cuda:0', True, 'cuda:0.*CUDA_VISIBLE_DEVICES'),
    ],
)
def test_bad_device(name, distributed, cause):
    with pytest.raises(FourdetError, match=cause):
        select_device(name, distributed)
