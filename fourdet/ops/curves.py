"""Sampling and neighbour search along Z-order curves, in time N log N on any device.

Points that follow each other on such a curve are close in space. The reverse fails only at the
borders of the curve's cubes, so a search looks along three curves whose borders differ.
"""

import torch
from torch import Tensor

from .backend import backend
from .points import check_clouds
from .zorder import CURVES, MAX_POINTS, PERIOD

_FARTHEST_CELL = 2**19


def _cells(points: Tensor, cell: float) -> Tensor:
    """``[B, N, 3]`` whole coordinates. From here on no backend rounds anything."""
    if not cell > 0 or points.shape[1] > MAX_POINTS:
        raise ValueError(f'cell must be above 0, and a cloud have up to {MAX_POINTS:,} points')
    return (points.detach().float() * (1 / cell)).floor().clamp(-(2.0**40), 2.0**40).long()


def curve_order(points: Tensor, cell: float, curve: int = 0) -> Tensor:
    """The points in their order along a curve. Every k-th of them is a well-spread sample.

    Args:
        points: ``[B, N, 3]``.
        cell: The curve's resolution, well below the points' spacing. Within a cell, points keep
            their order. The curve repeats after 16,384 cells along each axis.
        curve: Which of the three shifted curves.

    Returns:
        ``[B, N]`` int64 indices.
    """
    check_clouds(points=points)
    return backend().curve_order(_cells(points, cell), curve % CURVES)


def curve_neighbors(points: Tensor, queries: Tensor, count: int, cell: float) -> Tensor:
    """Approximately the nearest points: the best among those beside each query on the curves.

    Args:
        points: ``[B, N, 3]``.
        queries: ``[B, M, 3]``.
        count: K, at most N.
        cell: As in :func:`curve_order`. Distances are measured between cells, up to half a
            million of them from a cloud's first point.

    Returns:
        ``[B, M, K]`` different int64 indices, nearest first. A tie goes to the lowest index.
    """
    check_clouds(points=points, queries=queries)
    if not 0 < count <= points.shape[1]:
        raise ValueError(f'count must be 1 to the {points.shape[1]} points, got {count}')
    cells, asked = _cells(points, cell), _cells(queries, cell)
    # Squared distances must fit a key. A move by whole periods changes no place on a curve.
    start = cells[:, :1] & -PERIOD
    cells, asked = ((x - start).clamp(-_FARTHEST_CELL, _FARTHEST_CELL) for x in (cells, asked))
    return backend().curve_neighbors(cells, asked, count)


def neighbor_max(features: Tensor, neighbors: Tensor) -> Tensor:
    """Each channel's maximum over a query's neighbours. A CPU never holds all their features.

    Args:
        features: ``[B, N, C]``.
        neighbors: ``[B, M, K]`` indices.

    Returns:
        ``[B, M, C]``, differentiable in the features.
    """
    if not features.ndim == neighbors.ndim == 3 or len(features) != len(neighbors):
        shapes = list(features.shape), list(neighbors.shape)
        raise ValueError(f'expected [B, N, C] and [B, M, K], got {shapes}')
    winners = backend().neighbor_argmax(features.detach().float(), neighbors)
    return torch.gather(features, 1, winners)
