import json
import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from fourdet.checkpoint import read_contents
from fourdet.cli import main
from fourdet.engine import Runner, load_config
from tests.helpers import (
    FINETUNE,
    PRETRAIN,
    ROOT,
    assert_same_weights,
    config_file,
    run,
    small_config,
)

pytestmark = pytest.mark.slow

SAVE_EVERY_RANK = """
import torch
from mmengine.hooks import Hook
from fourdet.registry import HOOKS

@HOOKS.register_module()
class SaveEveryRank(Hook):
    def after_train(self, runner):
        weights = dict(runner.bare_model.named_parameters())
        weights |= runner.bare_model.heads['clip'].queue.state_dict()
        torch.save(weights, f'{runner.work_dir}/rank{runner.rank}.pt')
"""


@pytest.fixture
def environment():
    with socket.socket() as probe:
        probe.bind(('127.0.0.1', 0))
        port = str(probe.getsockname()[1])
    loopback = {'GLOO_SOCKET_IFNAME': 'lo'} if sys.platform == 'linux' else {}
    return {
        **os.environ,
        **loopback,
        'PORT': port,
        'PYTHON': sys.executable,
        'CUDA_VISIBLE_DEVICES': '-1',
    }


def on_one_node(config, environment):
    return [([ROOT / 'tools/dist_train.sh', config, 2], environment)]


def on_two_nodes(config, environment):
    nodes = [{**environment, 'NNODES': '2', 'NODE_RANK': rank} for rank in '01']
    return [([ROOT / 'tools/dist_train.sh', config, 1], node) for node in nodes]


def on_two_slurm_nodes(config, environment):
    port = f'env_cfg.dist_cfg.port={environment["PORT"]}'
    command = [ROOT / 'tools/train.py', config, '--launcher', 'slurm', '--cfg-options', port]
    job = {**environment, 'MASTER_ADDR': '127.0.0.1', 'SLURM_NTASKS': '2', 'SLURM_LOCALID': '0'}
    return [(command, {**job, 'SLURM_PROCID': rank}) for rank in '01']


@pytest.mark.parametrize('launches', [on_one_node, on_two_nodes, on_two_slurm_nodes])
def test_two_processes_pretrain_like_one(tmp_path, environment, launches):
    (tmp_path / 'every_rank.py').write_text(SAVE_EVERY_RANK)
    hooks = [*load_config(PRETRAIN).custom_hooks, dict(type='SaveEveryRank')]
    imports = dict(imports=['every_rank'])
    config = config_file(PRETRAIN, tmp_path, custom_hooks=hooks, custom_imports=imports)
    with ThreadPoolExecutor() as nodes:
        jobs = launches(config, environment)
        list(nodes.map(lambda job: run(*job[0], env=job[1], timeout=600), jobs))
    assert_same_weights(*(torch.load(tmp_path / f'run/rank{rank}.pt') for rank in range(2)))

    alone = Runner.from_cfg(small_config(PRETRAIN, tmp_path / 'alone'))
    together = read_contents(tmp_path / 'run/epoch_2.pth')
    assert together['meta']['iter'] == alone.max_iters == 8
    assert together['state_dict']['heads.clip.queue.position'] == 8 * 4


def test_two_processes_score_like_one(tmp_path, environment):
    config = config_file(FINETUNE, tmp_path, test_dataloader__batch_size=5)
    assert main(['train', config]) == 0
    checkpoint = str(tmp_path / 'run/epoch_2.pth')
    # Windows give videos different numbers of clips, which do not divide among the ranks.
    cfg = load_config(config)
    cfg.test_dataloader.dataset.pipeline[0] = dict(type='WindowFrames', num_frames=6, step=9)
    cfg.dump(config)
    assert main(['test', config, checkpoint, '--out', str(tmp_path / '1.json')]) == 0
    two = [ROOT / 'tools/dist_test.sh', config, checkpoint, 2, '--out', tmp_path / '2.json']
    run(*two, env=environment)
    one, two = (json.loads((tmp_path / f'{count}.json').read_text()) for count in (1, 2))
    assert one == two and one['accuracy/videos'] == 72


def test_slurm_scripts_under_a_stand_in_for_srun(tmp_path, environment):
    srun = tmp_path / 'srun'
    srun.write_text(
        '#!/usr/bin/env bash\n'
        'echo "srun $*"; shift 2; while [[ $1 == --* ]]; do shift; done\n'
        'SLURM_PROCID=0 SLURM_NTASKS=1 SLURM_LOCALID=0 exec "$@"\n'
    )
    srun.chmod(0o755)
    environment |= {'PATH': f'{tmp_path}:{os.environ["PATH"]}', 'GPUS': '1'}
    environment |= {'MASTER_ADDR': '127.0.0.1', 'MASTER_PORT': environment['PORT']}
    config = config_file(FINETUNE, tmp_path)
    output = run(ROOT / 'tools/slurm_train.sh', 'main', 'job', config, tmp_path, env=environment)
    assert 'srun -p main --job-name=job --gres=gpu:1 --ntasks=1' in output
    checkpoint = tmp_path / 'epoch_2.pth'
    output = run(ROOT / 'tools/slurm_test.sh', 'main', 'job', config, checkpoint, env=environment)
    assert 'accuracy/videos 72' in output
