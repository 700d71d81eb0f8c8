"""Sampling and neighbour search along Z-order curves, in O(N log N) time on any device.

A Z-order (Morton) curve visits the cells of a 3D grid so that points close on the curve are close
in space. Points close in space are usually close on the curve too, except across the borders of the
cubes that the curve fills one by one. A search therefore uses three shifted curves, whose borders
differ.
"""

import torch
from torch import Tensor

from .backend import backend
from .points import check_clouds
from .zorder import CURVES, MAX_POINTS, PERIOD

_FARTHEST_CELL = 2**19


def _cells(points: Tensor, cell: float) -> Tensor:
    """Convert points to ``[B, N, 3]`` integer grid cells, so that all backends agree exactly."""
    if not cell > 0 or points.shape[1] > MAX_POINTS:
        raise ValueError(
            f'cell must be above 0, and a cloud may have at most {MAX_POINTS:,} points. Got '
            f'cell={cell} and {points.shape[1]:,} points.'
        )
    return (points.detach().float() * (1 / cell)).floor().clamp(-(2.0**40), 2.0**40).long()


def curve_order(points: Tensor, cell: float, curve: int = 0) -> Tensor:
    """Sort points along a Z-order curve.

    Taking every k-th point of the result gives a well-spread sample.

    Args:
        points: ``[B, N, 3]`` coordinates.
        cell: The edge length of the curve's grid cells. Choose it well below the spacing of the
            points, because points in the same cell keep their input order. The curve repeats every
            16,384 cells along each axis.
        curve: Which of the three shifted curves to use, taken modulo 3.

    Returns:
        ``[B, N]`` int64 indices of the points, in curve order.
    """
    check_clouds(points=points)
    return backend().curve_order(_cells(points, cell), curve % CURVES)


def curve_neighbors(points: Tensor, queries: Tensor, count: int, cell: float) -> Tensor:
    """Find the approximate K nearest neighbours of each query.

    The candidates are the points next to the query on each of three Z-order curves.

    Args:
        points: ``[B, N, 3]`` coordinates to search in.
        queries: ``[B, M, 3]`` coordinates to find neighbours for.
        count: The number of neighbours K, at most N.
        cell: The edge length of the grid cells, as in ``curve_order``. Distances are measured
            between cells. Points more than about 500,000 cells from the cloud's first point are
            clamped to that range.

    Returns:
        ``[B, M, K]`` distinct int64 indices, nearest first. The lowest index wins a tie.
    """
    check_clouds(points=points, queries=queries)
    if not 0 < count <= points.shape[1]:
        raise ValueError(
            f'count must be between 1 and the number of points, {points.shape[1]}, got {count}.'
        )
    cells, asked = _cells(points, cell), _cells(queries, cell)
    # Move the cloud near the origin, so that squared distances fit into the sort keys. Moving it by
    # whole periods does not change any position on a curve.
    start = cells[:, :1] & -PERIOD
    cells, asked = ((x - start).clamp(-_FARTHEST_CELL, _FARTHEST_CELL) for x in (cells, asked))
    return backend().curve_neighbors(cells, asked, count)


def neighbor_max(features: Tensor, neighbors: Tensor) -> Tensor:
    """Max-pool features over each query's neighbours.

    On the CPU, this never builds the ``[B, M, K, C]`` tensor of all neighbours' features.

    Args:
        features: ``[B, N, C]`` features of the points.
        neighbors: ``[B, M, K]`` indices of each query's neighbours.

    Returns:
        ``[B, M, C]`` maxima, differentiable with respect to ``features``.
    """
    if not features.ndim == neighbors.ndim == 3 or len(features) != len(neighbors):
        shapes = list(features.shape), list(neighbors.shape)
        raise ValueError(f'features must be [B, N, C] and neighbors [B, M, K], got {shapes}.')
    winners = backend().neighbor_argmax(features.detach().float(), neighbors)
    return torch.gather(features, 1, winners)
