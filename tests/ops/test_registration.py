"""The operators as PyTorch and Triton see them."""

import inspect
import os
import re

import pytest
import torch

from fourdet.ops import library, reference
from tests.helpers import ROOT, run

DEVICE = torch.device('cuda' if torch.cuda.is_available() else 'cpu')


def _scan_trial(x):
    return x[:, :9], x[:, :9].abs(), -x[0, :6, :2].abs(), x[:, :9, :2], x[:, :9, 4:]


ARGUMENTS = {
    **library.TRITON_TRIALS,
    'curve_order': lambda x: ((9 * x[..., :3]).long(), 0),
    'curve_neighbors': lambda x: ((9 * x[..., :3]).long(), (9 * x[:, :9, 3:]).long(), 4),
    'neighbor_argmax': lambda x: (x, torch.randint(300, (2, 9, 4))),
    'gaussian_moments': lambda x: (
        x.view(20, 3, 12, 5),
        torch.randint(9, (20, 3)),
        1.0,
        [1.0],
        0.1,
    ),
    'selective_scan': _scan_trial,
    'selective_scan_grad': lambda x: (x[:, 9:18], *_scan_trial(x)),
}


@pytest.fixture
def triton_backend():
    library.verified_gpu_kernel.cache_clear()
    yield pytest.importorskip('fourdet.ops.triton_backend', exc_type=ImportError)
    library.verified_gpu_kernel.cache_clear()


def test_every_operator_is_checked():
    registered = {n for n, x in vars(library).items() if isinstance(x, torch.library.CustomOpDef)}
    assert registered == ARGUMENTS.keys()


@pytest.mark.parametrize('device', sorted({'cpu', DEVICE.type}))
@pytest.mark.parametrize('name', ARGUMENTS)
def test_opcheck(name, device):
    arguments = ARGUMENTS[name](torch.randn(2, 300, 6))
    arguments = tuple(x.to(device) if torch.is_tensor(x) else x for x in arguments)
    outcome = torch.library.opcheck(getattr(library, name), arguments)
    assert set(outcome.values()) == {'SUCCESS'}


@pytest.mark.parametrize('name', library.TRITON_TRIALS)
def test_kernel_passes_its_own_check(name, triton_backend):
    assert library.verified_gpu_kernel(name, DEVICE) is getattr(triton_backend, name)


@pytest.mark.parametrize('fault', [lambda x, m: torch.zeros(len(x), m).long(), lambda *_: 1 / 0])
def test_faulty_kernel_gives_way_to_the_reference(fault, triton_backend, monkeypatch):
    monkeypatch.setattr(triton_backend, 'farthest_point_sample', fault)
    with pytest.warns(UserWarning, match='farthest_point_sample'):
        assert (
            library.verified_gpu_kernel('farthest_point_sample', DEVICE)
            is reference.farthest_point_sample
        )


@pytest.mark.slow
def test_kernels_compile_for_ampere_and_hopper(triton_backend, tmp_path):
    environment = {**os.environ, 'TRITON_INTERPRET': '0', 'TRITON_CACHE_DIR': str(tmp_path)}
    built = run(ROOT / 'tests/ops/compile_kernels.py', env=environment).splitlines()
    kernels = re.findall(r'^def ([a-z]\w+)', inspect.getsource(triton_backend.kernels), re.M)
    assert kernels and set(built) == {f'{name} sm_{arch}' for name in kernels for arch in (80, 90)}
