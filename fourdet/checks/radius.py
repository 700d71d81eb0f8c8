"""Checks whether the radius of a model's ball queries suits the scale of the points."""

import math
from collections.abc import Iterable

import numpy as np

_NEARLY_ALL = 0.95
_CENTERS_PER_FRAME = 64


def ball_radii(points: np.ndarray, centers: np.ndarray, neighbors: int) -> np.ndarray:
    """Return the ``[M]`` distance from each centre to its k-th nearest neighbour.

    Args:
        points: ``[N, 3]`` points.
        centers: ``[M, 3]`` some of those points.
        neighbors: The number of points k that a ball must hold besides its centre.
    """
    if neighbors >= len(points):
        return np.full(len(centers), np.inf)
    # For so few centres, brute force is faster than building a tree.
    axes = np.ascontiguousarray(points.T, np.float64)
    squares = (np.square(axes - center[:, None]).sum(axis=0) for center in centers)
    return np.sqrt([np.partition(row, neighbors)[neighbors] for row in squares])


def radius_problem(
    frames: Iterable[np.ndarray], radius: float, num_neighbors: int
) -> tuple[str, float] | None:
    """Detect a radius at which nearly all balls are empty, or nearly all hold their whole frame.

    Args:
        frames: ``[N, 3]`` points of some frames, as the model receives them.
        radius: The radius of the model's balls.
        num_neighbors: The number of points that a ball should hold.

    Returns:
        A description of the problem and a better radius, or None if the radius is usable.
    """
    nearest: list[float] = []
    fitting: list[float] = []
    farthest: list[float] = []
    for frame in frames:
        # Sparse frames are padded with repeated points, which must not count as neighbours.
        points = np.unique(frame[np.isfinite(frame).all(axis=1)], axis=0)
        if len(points) < 3:
            continue
        centers = points[:: math.ceil(len(points) / _CENTERS_PER_FRAME)]
        neighbors = min(num_neighbors, max(1, len(points) // 3))
        nearest.extend(ball_radii(points, centers, 1))
        fitting.extend(ball_radii(points, centers, neighbors))
        farthest.extend(np.linalg.norm(points - centers[:, None], axis=2).max(axis=1))
    if not nearest:
        return None
    better = float(f'{np.median(fitting):.2g}')
    if (share := np.mean(np.array(nearest) >= radius)) >= _NEARLY_ALL:
        return f'{share:.0%} of the balls contain only their centre', better
    if (share := np.mean(np.array(farthest) < radius)) >= _NEARLY_ALL:
        return f'{share:.0%} of the balls contain the whole frame', better
    return None
