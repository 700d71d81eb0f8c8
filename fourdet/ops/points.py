"""Operators on single point clouds. All compute in float32, also under autocast."""

from typing import Literal, overload

import torch
from torch import Tensor

from .backend import backend

EmptyBall = Literal['first', 'nearest']


def check_clouds(**clouds: Tensor) -> None:
    for name, cloud in clouds.items():
        if cloud.ndim != 3 or cloud.shape[2] != 3 or cloud.shape[1] == 0:
            raise ValueError(f'{name} must be [B, N, 3] with N > 0, got {list(cloud.shape)}')
    if len({len(cloud) for cloud in clouds.values()}) > 1:
        raise ValueError(f'{" and ".join(clouds)} must have the same batch size')


def check_ball(radius: float, num_neighbors: int, empty: str) -> None:
    """Refuse ball settings that no backend can serve."""
    if not radius > 0 or num_neighbors < 1:
        raise ValueError(f'radius and num_neighbors must be > 0, got {radius}, {num_neighbors}')
    if empty not in ('first', 'nearest'):
        raise ValueError(f"an empty ball takes the 'first' or 'nearest' point, not {empty!r}")


def farthest_point_sample(points: Tensor, num_samples: int) -> Tensor:
    """Start at index 0, then keep taking the point farthest from those taken.

    A tie goes to the lowest index, so index 0 repeats once all distinct points are taken.

    Args:
        points: ``[B, N, 3]``.
        num_samples: M, which may exceed N.

    Returns:
        ``[B, M]`` int64 indices.
    """
    check_clouds(points=points)
    if num_samples < 1:
        raise ValueError(f'num_samples must be at least 1, got {num_samples}')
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
    """The first K points, in index order, that are nearer to each centre than ``radius``.

    A short list is padded with its first hit.

    Args:
        points: ``[B, N, 3]``, in random order if the K are to be a fair sample.
        centers: ``[B, M, 3]``.
        radius: A point at exactly this distance is outside.
        num_neighbors: K.
        empty: What an empty ball holds. ``'first'`` is point 0, however far, which published
            weights were trained with. ``'nearest'`` suits sparse data.
        return_counts: Also return the ``[B, M]`` numbers of true hits, at most K.

    Returns:
        ``[B, M, K]`` int64 indices.
    """
    check_clouds(points=points, centers=centers)
    check_ball(radius, num_neighbors, empty)
    indices, counts = backend().ball_query(
        points.detach().float(), centers.detach().float(), radius, num_neighbors, empty == 'nearest'
    )
    return (indices, counts) if return_counts else indices


def chamfer_distance(a: Tensor, b: Tensor) -> Tensor:
    """Mean squared distance to the nearest point from ``a`` to ``b``, plus ``b`` to ``a``.

    Args:
        a: ``[B, N, 3]``.
        b: ``[B, M, 3]``.

    Returns:
        ``[B]``, differentiable in both clouds.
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
    """At each query, the mean of its three nearest points' features, by inverse distance.

    Args:
        points: ``[B, N, 3]``.
        features: ``[B, N, C]``.
        queries: ``[B, M, 3]``.
        nearest: ``[B, M, K]`` points to take instead, from a faster search.

    Returns:
        ``[B, M, C]``, differentiable in the features.
    """
    check_clouds(points=points, queries=queries)
    if features.shape[:-1] != points.shape[:2]:
        raise ValueError(f'features must be [B, N, C] like the points, got {list(features.shape)}')
    points, queries = points.detach().float(), queries.detach().float()
    batch, count = points.shape[:2]
    if nearest is None:
        nearest = backend().nearest_points(points, queries, min(3, count))
    rows = nearest + count * torch.arange(batch, device=points.device)[:, None, None]
    # Clamped, since ONNX's optimiser would drop so small an addend.
    weights = 1 / (points.flatten(0, 1)[rows] - queries[:, :, None]).norm(dim=-1).clamp(min=1e-8)
    weights = weights / weights.sum(dim=-1, keepdim=True)
    gathered = features.flatten(0, 1).index_select(0, rows.flatten()).unflatten(0, rows.shape)
    return (weights[..., None] * gathered).sum(dim=2)


def inlier_indices(points: Tensor, radius: float, min_neighbors: int) -> Tensor:
    """Each cloud's inliers in their order, and then again from the start, until there are N.

    An inlier has ``min_neighbors`` other points within ``radius``. A cloud in which under half of
    the points have that is sparse, not dirty, and all of its points are kept.

    Args:
        points: ``[B, N, 3]``.

    Returns:
        ``[B, N]`` int64 indices.
    """
    if min_neighbors < 1:
        raise ValueError(f'min_neighbors must be at least 1, got {min_neighbors}')
    _, counts = ball_query(points, points, radius, 1 + min_neighbors, return_counts=True)
    total, kept = points.shape[1], (counts > min_neighbors).long()
    kept = torch.where(2 * kept.sum(dim=1, keepdim=True) < total, 1, kept)
    ranks, places = kept.cumsum(dim=1), torch.arange(total, device=points.device).expand_as(kept)
    # Outliers all go to slot 0, which is never read.
    packed = kept.new_zeros(kept.shape[0], 1 + total).scatter(1, ranks * kept, places)
    return packed.gather(1, 1 + places % ranks[:, -1:])
