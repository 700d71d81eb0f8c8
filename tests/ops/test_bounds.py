"""Whatever reaches ``torch.ops.fourdet``, no kernel touches memory outside its tensors."""

import os
import sys

import numpy as np
import pytest
import torch

from fourdet import ops
from fourdet.jit import kernel
from fourdet.ops import cpu, library, reference
from fourdet.ops.contracts import guarded
from tests.helpers import ROOT, run

NAMES = [name for name, x in vars(library).items() if isinstance(x, torch.library.CustomOpDef)]
# NaNs of both signs and with every bit set, infinities, the largest float and the smallest.
ODD_BITS = [0x7FC00000, 0xFFC00000, 0x7FFFFFFF, 0xFFFFFFFF, 0x7F800000, 0xFF800000, 0x7F7FFFFF, 1]


def arguments_of(name, rng, most_samples=300):
    """Arguments of fitting shapes, with values of any kind."""
    b, n, m, k, t, w, d = (int(rng.integers(1, top)) for top in (3, 150, 6, 9, 4, 4, 3))
    share = rng.choice([0, 0.02, 0.5, 1])

    def floats(*shape):
        odd = rng.choice(np.array(ODD_BITS, np.uint32), shape).view(np.float32)
        usual = rng.normal(size=shape).astype(np.float32)
        return torch.from_numpy(np.where(rng.random(shape) < share, odd, usual))

    def indices(dtype, *shape):
        limits = np.iinfo(dtype)
        return torch.from_numpy(
            rng.choice([limits.min, -1, 0, 1, 9, limits.max], shape).astype(dtype)
        )

    ball = float(rng.choice([0.7, 0, -1, np.nan, np.inf])), k, bool(rng.integers(2))
    scan = floats(b, t, n), floats(b, t, n), floats(n, d), floats(b, t, d), floats(b, t, d)
    return {
        'selective_scan': scan,
        'selective_scan_grad': (floats(b, t, n), *scan),
        'farthest_point_sample': (floats(b, n, 3), int(rng.choice([k, most_samples]))),
        'nearest_point': (floats(b, n, 3), floats(b, m, 3)),
        'nearest_points': (floats(b, min(n, w), 3), floats(b, m, 3), k),
        'ball_query': (floats(b, n, 3), floats(b, m, 3), *ball),
        'build_tubes': (
            floats(b, t, n, 2 + d),
            floats(b, 1, m, 3),
            indices(np.int64, b, 1, w),
            floats(b, 1, w),
            *ball,
        ),
        'curve_order': (indices(np.int64, b, n, 3), 1),
        'curve_neighbors': (indices(np.int64, b, n, 3), indices(np.int64, b, m, 3), k),
        'neighbor_argmax': (floats(b, n, d), indices(np.int64, b, m, k)),
        'tube_max': (floats(m, k, 4), floats(n, 4)),
        'tube_max_weight_grad': (floats(m, n), floats(m, k, 4), indices(np.int16, m, n)),
        'gaussian_moments': (
            floats(m, w, k, 2 + d),
            indices(np.int64, m, w),
            ball[0],
            [1.0, 0.0],
            0.1,
        ),
    }[name]


def check_indices(name, arguments, result):
    """The indices that an operator returns lie within what they index."""
    if name == 'tube_max':
        assert 0 <= result[1].min() <= result[1].max() < arguments[0].shape[1]
    elif name in ('ball_query', 'build_tubes'):
        assert 0 <= result[1].min() <= result[1].max() <= arguments[-2]
    if name.startswith(('curve', 'neighbor')):
        assert 0 <= result.min() <= result.max() < arguments[0].shape[1]
    if name in ('farthest_point_sample', 'nearest_point', 'nearest_points', 'ball_query'):
        found = result[0] if name == 'ball_query' else result
        assert 0 <= found.min() <= found.max() < arguments[0].shape[1]


def spoiled(value, rng):
    """A tensor with another axis, rank or dtype, or a count below 1."""
    if not torch.is_tensor(value):
        return int(rng.choice([0, -1])) if type(value) is int else value
    shape = list(value.shape)
    shape[rng.integers(len(shape))] = int(rng.choice([0, 1, 2, 7]))
    choices = [value.new_zeros(shape)] * 3 + [value[0], value[None], value.double(), value.int()]
    return choices[rng.integers(len(choices))]


def exercise(cases):
    """Each operator on good and spoiled arguments. Returns how many it served and refused."""
    outcomes = dict.fromkeys(['served', 'refused'], 0)
    for name in NAMES:
        rng = np.random.default_rng(0)
        for _ in range(cases):
            arguments, operator = list(arguments_of(name, rng)), getattr(torch.ops.fourdet, name)
            check_indices(name, arguments, operator(*arguments))
            place = rng.integers(len(arguments))
            arguments[place] = spoiled(arguments[place], rng)
            try:
                operator(*arguments)
                outcomes['served'] += 1
            except ValueError as error:
                assert name in str(error)
                outcomes['refused'] += 1
    return outcomes


@pytest.mark.slow
def test_kernels_under_numbas_bounds_checks(tmp_path):
    # A cache of its own, since Numba would load the kernels that were compiled without the checks.
    checked = {'NUMBA_BOUNDSCHECK': '1', 'NUMBA_OPT': '0', 'NUMBA_CACHE_DIR': str(tmp_path)}
    script = 'from tests.ops.test_bounds import exercise; print(*exercise(150).values())'
    output = run(sys.executable, '-c', script, env={**os.environ, **checked}, cwd=ROOT)
    served, refused = map(int, output.split()[-2:])
    assert served > 100 and refused > 500


@pytest.mark.filterwarnings('ignore::RuntimeWarning')
@pytest.mark.parametrize('name', library.TRITON_TRIALS)
def test_triton_kernels_return_indices_within_bounds(name):
    backend = pytest.importorskip('fourdet.ops.triton_backend', exc_type=ImportError)
    device, rng = 'cuda' if torch.cuda.is_available() else 'cpu', np.random.default_rng(1)
    for _ in range(4):
        arguments = arguments_of(name, rng, most_samples=9)
        moved = [x.to(device) if torch.is_tensor(x) else x for x in arguments]
        result = guarded(name, getattr(backend, name))(*moved)
        check_indices(name, arguments, result)
        if name in ('build_tubes', 'tube_max_weight_grad'):  # These are handed wild indices.
            expected = getattr(cpu, name)(*arguments)
            part = (lambda x: x[0][..., 3]) if name == 'build_tubes' else torch.isfinite
            torch.testing.assert_close(part(result).cpu(), part(expected), equal_nan=True)


@pytest.mark.parametrize('name', ['build_tubes', 'tube_max_weight_grad', 'gaussian_moments'])
def test_indices_out_of_range_are_clamped_as_by_the_reference(name):
    arguments = arguments_of(name, np.random.default_rng(2))
    arguments = [
        torch.randn_like(x) if torch.is_tensor(x) and x.is_floating_point() else x
        for x in arguments
    ]
    if name != 'tube_max_weight_grad':
        arguments[-3:] = (0.7, 4, True) if name == 'build_tubes' else (0.7, [1.0], 0.1)
    actual, expected = (getattr(side, name)(*arguments) for side in (torch.ops.fourdet, reference))
    torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize('seed', range(8))
def test_public_operators_on_coordinates_that_are_not_finite(seed):
    points, centers = arguments_of('nearest_point', np.random.default_rng(seed))
    groups = ops.nearest_plane(centers, ops.fit_planes(points, 3, 0.1, trials=8))
    assert 0 <= groups.min() <= groups.max() < 3
    assert ops.interpolate_features(points, points, centers).shape == centers.shape
    assert ops.chamfer_distance(points, centers).isfinite().all() <= points.isfinite().all()


def test_kernel_runs_when_its_cache_cannot_be_written(monkeypatch):
    def full_disk(*args):
        attempts.append(args)
        raise OSError(28, 'No space left on device')

    attempts = []
    monkeypatch.setattr('numba.core.caching.IndexDataCacheFile.save', full_disk)
    assert kernel(lambda x: x + 1)(1) == 2 and attempts
