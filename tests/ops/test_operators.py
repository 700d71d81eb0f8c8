import contextlib
import tracemalloc

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only
from torch.utils.data import DataLoader

from fourdet import ops
from fourdet.ops.backend import use_backend

KINDS = ['random', 'lattice', 'duplicates', 'origin', 'strided']
# The seed also picks the size. A third of the pairs, with every kind and size, run every day.
MARKS = {
    (kind, seed): [pytest.mark.slow] if (number + seed) % 3 else []
    for number, kind in enumerate(KINDS)
    for seed in range(6)
}
# Without a GPU, Triton runs in a slow interpreter, so it gets only one case of each size.
INTERPRETED = list(zip([*KINDS[::-1], 'lattice'], range(6), strict=True))
TRITON_CASES = list(MARKS) if torch.cuda.is_available() else INTERPRETED
cases = pytest.mark.parametrize(
    ('kind', 'seed'), [pytest.param(*case, marks=marks) for case, marks in MARKS.items()]
)


def cases_on(*backends):
    """Like ``cases``, on each of these backends."""
    params = [
        pytest.param(backend, *case, marks=MARKS[case])
        for backend in backends
        for case in (TRITON_CASES if backend == 'triton' else MARKS)
    ]
    return pytest.mark.parametrize(('backend', 'kind', 'seed'), params, indirect=['backend'])


class ThroughTriton:
    """Sends CPU tensors through the Triton kernels: on a GPU, or else in the interpreter."""

    def __init__(self):
        self.kernels = pytest.importorskip('fourdet.ops.triton_backend', exc_type=ImportError)
        self.device = 'cuda' if torch.cuda.is_available() else 'cpu'
        self.calls = 0

    def __getattr__(self, name):
        def call(*args):
            self.calls += 1
            args = tree_map_only(torch.Tensor, lambda x: x.detach().to(self.device), args)
            return tree_map_only(torch.Tensor, torch.Tensor.cpu, getattr(self.kernels, name)(*args))

        return call


@pytest.fixture(params=['numba', 'triton', 'reference'])
def backend(request):
    if request.param == 'triton':
        with use_backend(triton := ThroughTriton()):
            yield request.param
        assert triton.calls, 'the test never reached a Triton kernel'
    else:
        with ops.use_reference() if request.param == 'reference' else contextlib.nullcontext():
            yield request.param


def cloud(kind, rng, *shape):
    points = rng.normal(size=(*shape, 3)).astype(np.float32)
    if kind == 'lattice':  # Ties, and points at exactly the radius.
        points = np.round(points * 2) / 2
    elif kind == 'duplicates':
        points = points[..., rng.integers(min(3, shape[-1]), size=shape[-1]), :]
    elif kind == 'origin':
        points[..., ::2, :] *= rng.choice([0, 0.01])
    elif kind == 'strided':
        return torch.from_numpy(points.repeat(2, axis=-1))[..., ::2]
    return torch.from_numpy(points)


def both(operator, *args, **kwargs):
    with ops.use_reference():
        expected = operator(*args, **kwargs)
    return operator(*args, **kwargs), expected


def line(*xs):
    return torch.tensor([[[x, 0.0, 0.0] for x in xs]])


def test_sampling_rule(backend):
    # 4 and -4 tie; the point beside the origin is not skipped; then index 0 repeats.
    indices = ops.farthest_point_sample(line(0, 0.01, 4, -4, 2), 7)
    assert indices.dtype == torch.int64
    assert indices.tolist() == [[0, 2, 3, 4, 1, 0, 0]]


def test_ball_rule(backend):
    points, centers = line(9, 0.5, 1, 0.1, -0.2, 0.3, 5), line(0, 5, 6.5)
    indices, counts = ops.ball_query(points, centers, 1.0, 3, return_counts=True)
    assert indices.tolist() == [[[1, 3, 4], [6, 6, 6], [0, 0, 0]]]
    assert counts.tolist() == [[3, 1, 0]]
    assert ops.ball_query(points, centers, 1.0, 3, empty='nearest')[0, 2].tolist() == [6, 6, 6]


def test_tube_rule(backend):
    points = torch.tensor([[[[0.0, 0, 0, 7], [5, 0, 0, 8]], [[5, 0, 0, 9], [0, 0.5, 0, 6]]]])
    frames, dt = torch.tensor([[[-1, 0, 1]]]), torch.tensor([[[-1.0, 0, 2]]])
    offsets, counts = ops.build_tubes(points, points[:, :1, :1, :3], frames, dt, 1.0, 1)
    assert offsets[0, 0, 0, :, 0].tolist() == [[0, 0, 0, -1, 7], [0, 0, 0, 0, 7], [0, 0.5, 0, 2, 6]]
    assert counts.tolist() == [[[[1, 1, 1]]]]


@cases_on('numba', 'triton')
def test_sampling_kernel(kind, seed, backend):
    rng = np.random.default_rng(seed)
    points = cloud(kind, rng, 3, [1, 5, 64, 65, 200, 700][seed])
    assert torch.equal(*both(ops.farthest_point_sample, points, 40))


@cases_on('numba', 'triton')
@pytest.mark.parametrize('empty', ['first', 'nearest'])
def test_ball_kernel(kind, seed, empty, backend):
    rng = np.random.default_rng(seed)
    points, centers = cloud(kind, rng, 3, [1, 5, 64, 65, 200, 700][seed]), cloud(kind, rng, 3, 20)
    if backend == 'triton':  # The interpreter takes milliseconds for each ball.
        points, centers = points[:2], centers[:2, :3]
    for radius in (0.05, 0.5, 1.0, 10.0):
        results = both(ops.ball_query, points, centers, radius, 9, empty=empty, return_counts=True)
        torch.testing.assert_close(*results, rtol=0, atol=0)


@cases_on('numba', 'triton')
def test_tube_kernel(kind, seed, backend):
    rng = np.random.default_rng(seed)
    points, anchors = cloud(kind, rng, 2, 5, 3 + 30 * seed), cloud(kind, rng, 2, 3, 2)
    if seed % 2:
        points = torch.cat([points, torch.randn(*points.shape[:3], 2)], dim=-1)
    frames, empty = torch.randint(-1, 6, (2, 3, 3)), ('first', 'nearest')[seed % 3 == 0]
    results = both(ops.build_tubes, points, anchors, frames, frames / 3, 0.5, 8, empty=empty)
    torch.testing.assert_close(*results, rtol=0, atol=0)


@cases
def test_sampling_by_buckets(kind, seed):
    points = cloud(kind, np.random.default_rng(seed), 2, [1, 5, 64, 65, 700, 3000][seed])
    assert torch.equal(*both(ops.farthest_point_sample, points, 300))


@pytest.mark.parametrize('value', [torch.nan, torch.inf])
@pytest.mark.parametrize('samples', [40, 300])
def test_sampling_stays_inside_a_cloud_that_is_not_finite(value, samples):
    points = torch.randn(2, 500, 3)
    points[0, 7, 1] = points[1, 0] = value
    indices = ops.farthest_point_sample(points, samples)
    assert indices.min() >= 0 and indices.max() < 500


@cases
def test_gaussian_kernel(kind, seed):
    rng = np.random.default_rng(seed)
    offsets = torch.cat([cloud(kind, rng, 50, 3, 8), torch.randn(50, 3, 8, 1 + seed % 3)], dim=-1)
    counts = torch.randint(9, (50, 3)) * (torch.arange(50) > 2)[:, None]
    results = both(ops.gaussian_moments, offsets, counts, 0.7, [0.5, 3], [0.2, 0.01][seed % 2])
    torch.testing.assert_close(*results, rtol=2e-3, atol=2e-3)


@cases_on('numba', 'triton')
def test_interpolation_kernel(kind, seed, backend):
    rng = np.random.default_rng(seed)
    points, queries = cloud(kind, rng, 2, 1 + 3 * seed), cloud(kind, rng, 2, 20)
    features = torch.randn(*points.shape[:2], 4)
    assert torch.equal(*both(ops.interpolate_features, points, features, queries))


def test_tubes_pass_gradients_to_points():
    points = torch.randn(1, 2, 10, 3, requires_grad=True)
    frames = torch.tensor([[[1]]])
    offsets, _ = ops.build_tubes(points, torch.zeros(1, 1, 1, 3), frames, frames, 99.0, 4)
    offsets.sum().backward()
    assert points.grad[0].sum(dim=-1).tolist() == [[0] * 10, [3] * 4 + [0] * 6]


@cases_on('numba', 'triton', 'reference')
def test_chamfer(kind, seed, backend):
    rng = np.random.default_rng(seed)
    a, b = cloud(kind, rng, 4, 1 + 7 * seed), cloud('random', rng, 4, 9).requires_grad_()
    squared = (a[:, :, None] - b[:, None]).square().sum(dim=-1)
    expected = squared.min(dim=2).values.mean(dim=1) + squared.min(dim=1).values.mean(dim=1)
    actual = ops.chamfer_distance(a, b)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(*(torch.autograd.grad(x.sum(), b) for x in (actual, expected)))


@pytest.mark.slow
@pytest.mark.parametrize('shape', [(1, 1, 4), (2, 300, 3, 4), (9, 48, 4), (7, 5, 6)])
def test_embedding_and_its_gradients(shape, backend):
    offsets = torch.randn(*shape[:-1], 2 * shape[-1])[..., ::2].requires_grad_()
    weight = torch.randn(shape[-1], 37).T.requires_grad_()
    actual, expected = ops.tube_embedding(offsets, weight), (offsets @ weight.T).amax(dim=-2)
    torch.testing.assert_close(actual, expected)
    upstream = torch.randn_like(actual)
    gradients = (torch.autograd.grad(x, (offsets, weight), upstream) for x in (actual, expected))
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)


def test_embedding_counts_a_padded_neighbour_once(backend):
    weight = torch.randn(5, 4, requires_grad=True)
    ops.tube_embedding(torch.ones(1, 9, 4), weight).sum().backward()
    assert torch.equal(weight.grad, torch.ones(5, 4))


def test_embedding_does_not_hide_nan(backend):
    offsets = torch.randn(2, 9, 4)
    offsets[0, 3, 1] = torch.nan
    assert ops.tube_embedding(offsets, torch.randn(5, 4)).isnan().sum(dim=1).tolist() == [5, 0]


@pytest.mark.parametrize('backend', ['numba', 'reference'], indirect=True)
def test_embedding_never_holds_all_products(backend):
    class LargestTensor(TorchDispatchMode):
        size = 0

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            self.size = max(self.size, getattr(result, 'nbytes', 0))
            return result

    offsets, weight = torch.randn(768, 96, 4), torch.randn(256, 4, requires_grad=True)
    with LargestTensor():  # The first call compiles and imports.
        ops.tube_embedding(offsets, weight).sum().backward()
    tracemalloc.start()  # Sees NumPy's and Numba's allocations.
    with LargestTensor() as largest:
        ops.tube_embedding(offsets, weight).sum().backward()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0 < largest.size + peak < 768 * 96 * 256 * 4 / 8


def test_float32_under_autocast(backend):
    offsets, weight, points = torch.randn(9, 6, 4), torch.randn(8, 4), torch.randn(2, 9, 3)

    def compute():
        return ops.tube_embedding(offsets, weight), ops.chamfer_distance(points, points + 0.1)

    with torch.autocast('cpu', torch.bfloat16):
        mixed = compute()
    torch.testing.assert_close(mixed, compute(), rtol=0, atol=0)


def test_thread_count_changes_no_bit():
    points, weight = torch.randn(5, 3, 400, 3), torch.randn(16, 4, requires_grad=True)
    frames, clouds = torch.randint(3, (5, 3, 3)), points.flatten(0, 1)
    before, results = torch.get_num_threads(), []
    for threads in (1, 3):
        torch.set_num_threads(threads)
        offsets, counts = ops.build_tubes(points, points[:, :, :99], frames, frames, 0.7, 8)
        features = ops.tube_embedding(offsets.flatten(3, 4), weight)
        results.append(
            [
                features,
                torch.autograd.grad(features.sum(), weight),
                ops.gaussian_moments(offsets, counts, 0.7, [1.0], 0.1),
                [ops.farthest_point_sample(clouds, samples) for samples in (9, 300)],
                ops.ball_query(clouds, clouds, 0.5, 4),
                ops.chamfer_distance(clouds, clouds.flip(0)),
            ]
        )
    torch.set_num_threads(before)
    torch.testing.assert_close(*results, rtol=0, atol=0)


def sample_in_worker(batch):
    torch.set_num_threads(2)
    return ops.farthest_point_sample(torch.stack(batch), 4)


@pytest.mark.slow
def test_kernels_run_in_workers_after_the_parent():
    points = torch.randn(4, 30, 3)
    expected = ops.farthest_point_sample(points, 4)
    loader = DataLoader(points, 4, num_workers=1, collate_fn=sample_in_worker, timeout=60)
    assert torch.equal(next(iter(loader)), expected)


@pytest.mark.parametrize(
    'call',
    [
        lambda x: ops.farthest_point_sample(x[0], 2),
        lambda x: ops.farthest_point_sample(x[:, :0], 2),
        lambda x: ops.farthest_point_sample(x, 0),
        lambda x: ops.ball_query(x, x[:1], 1.0, 2),
        lambda x: ops.ball_query(x, x, 0.0, 2),
        lambda x: ops.ball_query(x, x, 1.0, 2, empty='last'),
        lambda x: ops.chamfer_distance(x, x[..., :2]),
        lambda x: ops.tube_embedding(x, torch.ones(8, 4)),
        lambda x: ops.build_tubes(x[None], x[None], x, x, 1.0, 2),
    ],
)
def test_bad_arguments(call):
    with pytest.raises(ValueError):
        call(torch.randn(2, 5, 3))
