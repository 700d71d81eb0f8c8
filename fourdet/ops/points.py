"""Operators on batches of single point clouds. They compute in float32, even under autocast."""

from typing import Literal, overload

import torch
from torch import Tensor

from .backend import backend

EmptyBall = Literal['first', 'nearest']


def check_clouds(**clouds: Tensor) -> None:
    """Raise ``ValueError`` unless all arguments are non-empty ``[B, N, 3]`` with the same B."""
    for name, cloud in clouds.items():
        if cloud.ndim != 3 or cloud.shape[2] != 3 or cloud.shape[1] == 0:
            raise ValueError(f'{name} must be [B, N, 3] with N > 0, got {list(cloud.shape)}.')
    if len({len(cloud) for cloud in clouds.values()}) > 1:
        raise ValueError(f'{" and ".join(clouds)} must have the same batch size.')


def check_ball(radius: float, num_neighbors: int, empty: str) -> None:
    """Raise ``ValueError`` if the settings of a ball query are invalid."""
    if not radius > 0 or num_neighbors < 1:
        raise ValueError(
            f'radius and num_neighbors must be above 0, got {radius} and {num_neighbors}.'
        )
    if empty not in ('first', 'nearest'):
        raise ValueError(f"empty must be 'first' or 'nearest', got {empty!r}.")


def farthest_point_sample(points: Tensor, num_samples: int) -> Tensor:
    """Choose M well-spread points from each cloud.

    Sampling starts at index 0, and then repeatedly takes the point that is farthest from all points
    taken so far. The lowest index wins a tie, so index 0 repeats once every distinct point has been
    taken.

    Args:
        points: ``[B, N, 3]`` coordinates.
        num_samples: The number of samples M, which may exceed N.

    Returns:
        ``[B, M]`` int64 indices.
    """
    check_clouds(points=points)
    if num_samples < 1:
        raise ValueError(f'num_samples must be at least 1, got {num_samples}.')
    return backend().farthest_point_sample(points.detach().float(), num_samples)


@overload
def ball_query(
    points: Tensor, centers: Tensor, radius: float, num_neighbors: int, *, empty: EmptyBall = ...
) -> Tensor: ...


@overload
def ball_query(
    points: Tensor,
    centers: Tensor,
    radius: float,
    num_neighbors: int,
    *,
    empty: EmptyBall = ...,
    return_counts: Literal[True],
) -> tuple[Tensor, Tensor]: ...


def ball_query(
    points: Tensor,
    centers: Tensor,
    radius: float,
    num_neighbors: int,
    *,
    empty: EmptyBall = 'first',
    return_counts: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """Find up to K points within a radius of each centre.

    The first K such points are returned, in index order. If there are fewer, the first of them is
    repeated to fill the list.

    Args:
        points: ``[B, N, 3]`` coordinates. Shuffle them first if the K points should be a fair
            sample.
        centers: ``[B, M, 3]`` centres of the balls.
        radius: The radius of the balls. A point at exactly this distance is outside.
        num_neighbors: The number of points K.
        empty: What to return for a ball with no points. ``'first'`` gives point 0, however far away
            it is; the published weights were trained that way. ``'nearest'`` gives the nearest
            point, which is better for sparse data.
        return_counts: Also return how many points were found in each ball, up to K.

    Returns:
        ``[B, M, K]`` int64 indices. With ``return_counts``, a tuple of these and the ``[B, M]``
            counts.
    """
    check_clouds(points=points, centers=centers)
    check_ball(radius, num_neighbors, empty)
    indices, counts = backend().ball_query(
        points.detach().float(), centers.detach().float(), radius, num_neighbors, empty == 'nearest'
    )
    return (indices, counts) if return_counts else indices


def chamfer_distance(a: Tensor, b: Tensor) -> Tensor:
    """Compute the Chamfer distance between pairs of clouds.

    This is the mean squared distance from each point of ``a`` to its nearest point in ``b``, plus
    the same from ``b`` to ``a``.

    Args:
        a: ``[B, N, 3]`` coordinates.
        b: ``[B, M, 3]`` coordinates.

    Returns:
        ``[B]`` distances, differentiable with respect to both clouds.
    """
    check_clouds(a=a, b=b)
    a, b = a.float(), b.float()
    return _mean_nearest_distance(a, b) + _mean_nearest_distance(b, a)


def _mean_nearest_distance(queries: Tensor, points: Tensor) -> Tensor:
    indices = backend().nearest_point(points.detach(), queries.detach())
    nearest = torch.gather(points, 1, indices[..., None].expand(-1, -1, 3))
    return (queries - nearest).square().sum(dim=(1, 2)) / queries.shape[1]


def interpolate_features(
    points: Tensor, features: Tensor, queries: Tensor, nearest: Tensor | None = None
) -> Tensor:
    """Interpolate features at the queries from their three nearest points.

    Each of the points is weighted by the inverse of its distance.

    Args:
        points: ``[B, N, 3]`` coordinates at which the features are known.
        features: ``[B, N, C]`` features of those points.
        queries: ``[B, M, 3]`` coordinates to interpolate at.
        nearest: ``[B, M, K]`` indices to use instead of the three nearest points, for example from
            ``curve_neighbors``.

    Returns:
        ``[B, M, C]`` features, differentiable with respect to ``features``.
    """
    check_clouds(points=points, queries=queries)
    if features.shape[:-1] != points.shape[:2]:
        raise ValueError(
            'features must be [B, N, C] with the same B and N as points, got '
            f'{list(features.shape)}.'
        )
    points, queries = points.detach().float(), queries.detach().float()
    batch, count = points.shape[:2]
    if nearest is None:
        nearest = backend().nearest_points(points, queries, min(3, count))
    rows = nearest + count * torch.arange(batch, device=points.device)[:, None, None]
    # Clamp the distance rather than add an epsilon, which the ONNX optimiser would remove.
    weights = 1 / (points.flatten(0, 1)[rows] - queries[:, :, None]).norm(dim=-1).clamp(min=1e-8)
    weights = weights / weights.sum(dim=-1, keepdim=True)
    gathered = features.flatten(0, 1).index_select(0, rows.flatten()).unflatten(0, rows.shape)
    return (weights[..., None] * gathered).sum(dim=2)


def inlier_indices(points: Tensor, radius: float, min_neighbors: int) -> Tensor:
    """Remove isolated points from each cloud, without changing the number of points.

    If fewer than half of a cloud's points are inliers, the cloud is taken to be sparse rather than
    noisy, and all of its points are kept.

    Args:
        points: ``[B, N, 3]`` coordinates.
        radius: The distance within which neighbours are counted.
        min_neighbors: The number of other points that an inlier has within ``radius``.

    Returns:
        ``[B, N]`` int64 indices of the inliers in their original order, repeated from the start to
            fill all N slots.
    """
    if min_neighbors < 1:
        raise ValueError(f'min_neighbors must be at least 1, got {min_neighbors}.')
    _, counts = ball_query(points, points, radius, 1 + min_neighbors, return_counts=True)
    total, kept = points.shape[1], (counts > min_neighbors).long()
    kept = torch.where(2 * kept.sum(dim=1, keepdim=True) < total, 1, kept)
    ranks, places = kept.cumsum(dim=1), torch.arange(total, device=points.device).expand_as(kept)
    # Outliers all go to slot 0, which is never read.
    packed = kept.new_zeros(kept.shape[0], 1 + total).scatter(1, ranks * kept, places)
    return packed.gather(1, 1 + places % ranks[:, -1:])
