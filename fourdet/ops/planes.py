"""Fits planes with RANSAC. All tensor shapes are independent of the points' values."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .points import check_clouds

_SCORED_POINTS = 512
# Multiples of these irrational numbers, modulo 1, cover the unit cube evenly. They replace random
# numbers, so that the result is deterministic.
_SEQUENCE_STEPS = (0.8191725134, 0.6710436067, 0.5497004779)


def fit_planes(points: Tensor, num_planes: int, threshold: float, trials: int = 256) -> Tensor:
    """Find the largest planes in each cloud, one after another.

    Each round finds the plane with the most points, refines it by least squares, and removes its
    points.

    Args:
        points: ``[B, N, 3]`` coordinates in random order. Only the first 512 points are used.
        num_planes: The number of planes P.
        threshold: A point lies on a plane if it is closer to it than this.
        trials: The number of point triples to try for each plane.

    Returns:
        ``[B, P, 4]`` planes, each a unit normal n and an offset d with n·x + d = 0. If the
            remaining points span no plane, n is zero and d is infinite, so that no point is near
            it.
    """
    check_clouds(points=points)
    if num_planes < 1 or trials < 1 or not threshold > 0:
        raise ValueError(
            f'num_planes, threshold and trials must be above 0, got {num_planes}, {threshold} and '
            f'{trials}.'
        )
    with torch.no_grad(), torch.autocast(points.device.type, enabled=False):
        points = points[:, :_SCORED_POINTS].float()
        numbers = torch.arange(1, trials + 1, device=points.device)
        shares = torch.stack([numbers * step for step in _SEQUENCE_STEPS], dim=1).frac().flatten()
        free = torch.ones_like(points[..., 0], dtype=torch.bool)
        planes = []
        for _ in range(num_planes):
            candidates = _planes_of_triples(points, free, shares)
            inliers = (_distances(points, candidates) < threshold) & free[:, None]
            best = inliers.sum(dim=2).argmax(dim=1)[:, None, None]
            planes.append(_least_squares_plane(points, inliers.take_along_dim(best, dim=1)[:, 0]))
            free = free & (_distances(points, planes[-1])[:, 0] >= threshold)
    return torch.cat(planes, dim=1)


def nearest_plane(points: Tensor, planes: Tensor) -> Tensor:
    """Assign each point to its nearest plane.

    Args:
        points: ``[B, N, 3]`` coordinates.
        planes: ``[B, P, 4]`` planes from ``fit_planes``.

    Returns:
        ``[B, N]`` int64 plane indices.
    """
    with torch.autocast(points.device.type, enabled=False):
        return _distances(points.detach().float(), planes).argmin(dim=1)


def _distances(points: Tensor, planes: Tensor) -> Tensor:
    """Return the ``[B, P, N]`` distances from each plane to each point."""
    return (planes[..., :3] @ points.mT).add_(planes[..., 3:]).abs_()


def _plane_through(point: Tensor, normal: Tensor, exists: Tensor) -> Tensor:
    offset = -(normal * point).sum(dim=-1, keepdim=True)
    return torch.cat([normal * exists, torch.where(exists, offset, torch.inf)], dim=-1)


def _planes_of_triples(points: Tensor, free: Tensor, shares: Tensor) -> Tensor:
    """Return ``[B, trials, 4]`` candidate planes, each through three points that are still free."""
    free_first = (~free).byte().argsort(dim=1, stable=True)
    picks = free_first.gather(1, (shares * free.sum(dim=1, keepdim=True)).long())
    a, b, c = points.take_along_dim(picks[..., None], dim=1).unflatten(1, (-1, 3)).unbind(2)
    normal = F.normalize(torch.linalg.cross(b - a, c - a), dim=-1)
    return _plane_through(a, normal, normal.norm(dim=-1, keepdim=True) > 0.5)


def _least_squares_plane(points: Tensor, inliers: Tensor) -> Tensor:
    """Fit a ``[B, 1, 4]`` plane to the points in the ``[B, N]`` mask."""
    inliers = inliers[..., None]
    count = inliers.sum(dim=1, keepdim=True)
    centroid = torch.where(inliers, points, 0).sum(dim=1, keepdim=True) / count.clamp(min=1)
    centered = torch.where(inliers, points - centroid, 0)
    normal = _thinnest_direction(centered.mT @ centered)
    return _plane_through(
        centroid, normal, (count >= 3) & (normal.norm(dim=-1, keepdim=True) > 0.5)
    )


def _thinnest_direction(scatter: Tensor) -> Tensor:
    """Return the ``[B, 1, 3]`` eigenvector of the smallest eigenvalue of ``[B, 3, 3]`` matrices."""
    scatter = F.normalize(scatter.flatten(1), eps=1e-30).view_as(scatter)
    # This is the dominant eigenvector of the adjugate, so repeated squaring finds it.
    # torch.linalg.eigh would force a GPU to synchronise.
    power = torch.linalg.cross(scatter.roll(1, dims=1), scatter.roll(2, dims=1))
    for _ in range(8):
        power = F.normalize(power.flatten(1)).view_as(power)
        power = power @ power
    row = power.norm(dim=2, keepdim=True).argmax(dim=1, keepdim=True)
    return F.normalize(power.take_along_dim(row, dim=1), dim=-1)
