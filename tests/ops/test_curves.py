import contextlib

import numpy as np
import pytest
import torch
from scipy.spatial import KDTree

from fourdet import ops


@pytest.fixture(params=['kernel', 'reference'])
def backend(request):
    with ops.use_reference() if request.param == 'reference' else contextlib.nullcontext():
        yield


def surface(points, clouds=2):
    xy = 20 * torch.rand(clouds, points, 2) - 10
    return torch.cat([xy, xy[..., :1].sin()], dim=-1)


def test_the_curve_visits_a_cubes_corners_in_z_order(backend):
    corners = torch.cartesian_prod(*[torch.tensor([0.5, 1.5])] * 3)
    shuffled = corners[torch.randperm(8)]
    assert torch.equal(shuffled[ops.curve_order(shuffled[None], cell=1.0, curve=2)[0]], corners)


def test_a_stride_along_the_curve_leaves_smaller_gaps_than_a_random_sample():
    points = surface(8000, clouds=1)[0]
    strided = points[ops.curve_order(points[None], 0.02)[0, ::8]]
    gaps = [KDTree(sample).query(points)[0] for sample in (strided, points[::8])]
    assert np.percentile(gaps[0], 99) < 0.85 * np.percentile(gaps[1], 99)


@pytest.mark.parametrize(('points', 'count'), [(1, 1), (5, 5), (40, 16), (700, 3), (700, 16)])
@pytest.mark.parametrize('cell', [0.01, 3.0])  # The larger makes many ties.
def test_kernels_equal_the_reference(points, count, cell):
    cloud, queries = surface(points), surface(600)
    found = ops.curve_neighbors(cloud, queries, count, cell), ops.curve_order(cloud, cell, 1)
    with ops.use_reference():
        assert torch.equal(found[0], ops.curve_neighbors(cloud, queries, count, cell))
        assert torch.equal(found[1], ops.curve_order(cloud, cell, 1))
    assert (found[0].sort().values.diff() > 0).all()


@pytest.mark.parametrize('offset', [0, -4000])
def test_nearly_all_true_neighbours_are_found(offset):
    cloud, queries = surface(5000, 1) + offset, surface(500, 1) + offset
    found = ops.curve_neighbors(cloud, queries, 16, 0.005)[0].numpy()
    exact = KDTree(cloud[0]).query(queries[0], 16)[1]
    assert (exact[:, :, None] == found[:, None]).any(axis=2).mean() > 0.93
    assert (exact[:, 0] == found[:, 0]).mean() > 0.95


def test_neighbor_max_and_its_gradient(backend):
    features = torch.randn(2, 30, 5, requires_grad=True)
    neighbors = torch.rand(2, 7, 30).argsort()[..., :4]
    plain = torch.stack([f[n].amax(dim=1) for f, n in zip(features, neighbors, strict=True)])
    pooled, weights = ops.neighbor_max(features, neighbors), torch.randn(2, 7, 5)
    assert torch.equal(pooled, plain)
    torch.testing.assert_close(
        *(torch.autograd.grad(x, features, weights) for x in (pooled, plain))
    )


@pytest.mark.parametrize(('count', 'cell'), [(0, 1.0), (11, 1.0), (3, 0.0)])
def test_bad_arguments(count, cell):
    with pytest.raises(ValueError, match='count' if cell else 'cell'):
        ops.curve_neighbors(surface(10), surface(3), count, cell)
