"""Planes by RANSAC, with shapes that do not depend on the points."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .points import check_clouds

_SCORED_POINTS = 512
# Multiples of these irrational numbers fill the unit cube evenly, without a random generator.
_SEQUENCE_STEPS = (0.8191725134, 0.6710436067, 0.5497004779)


def fit_planes(points: Tensor, num_planes: int, threshold: float, trials: int = 256) -> Tensor:
    """Find the plane with the most points, refine it, take its points out, and repeat.

    Args:
        points: ``[B, N, 3]`` in random order. The first 512 are used.
        num_planes: P.
        threshold: A point this near to a plane lies on it.
        trials: The triples of points that are tried for each plane.

    Returns:
        ``[B, P, 4]`` unit normals n and offsets d, with n·x + d = 0 on the plane. Once no three
        points are left to span one, a plane has n = 0 and lies infinitely far from every point.
    """
    check_clouds(points=points)
    if num_planes < 1 or trials < 1 or not threshold > 0:
        raise ValueError('num_planes, threshold and trials must all be above 0')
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
    """``[B, N]`` index of the ``[B, P, 4]`` plane that is nearest to each ``[B, N, 3]`` point."""
    with torch.autocast(points.device.type, enabled=False):
        return _distances(points.detach().float(), planes).argmin(dim=1)


def _distances(points: Tensor, planes: Tensor) -> Tensor:
    """``[B, P, N]``."""
    return (planes[..., :3] @ points.mT).add_(planes[..., 3:]).abs_()


def _plane_through(point: Tensor, normal: Tensor, exists: Tensor) -> Tensor:
    offset = -(normal * point).sum(dim=-1, keepdim=True)
    return torch.cat([normal * exists, torch.where(exists, offset, torch.inf)], dim=-1)


def _planes_of_triples(points: Tensor, free: Tensor, shares: Tensor) -> Tensor:
    free_first = (~free).byte().argsort(dim=1, stable=True)
    picks = free_first.gather(1, (shares * free.sum(dim=1, keepdim=True)).long())
    a, b, c = points.take_along_dim(picks[..., None], dim=1).unflatten(1, (-1, 3)).unbind(2)
    normal = F.normalize(torch.linalg.cross(b - a, c - a), dim=-1)
    return _plane_through(a, normal, normal.norm(dim=-1, keepdim=True) > 0.5)


def _least_squares_plane(points: Tensor, inliers: Tensor) -> Tensor:
    """The ``[B, 1, 4]`` plane nearest to the ``[B, N]`` inliers."""
    inliers = inliers[..., None]
    count = inliers.sum(dim=1, keepdim=True)
    centroid = torch.where(inliers, points, 0).sum(dim=1, keepdim=True) / count.clamp(min=1)
    centered = torch.where(inliers, points - centroid, 0)
    normal = _thinnest_direction(centered.mT @ centered)
    return _plane_through(
        centroid, normal, (count >= 3) & (normal.norm(dim=-1, keepdim=True) > 0.5)
    )


def _thinnest_direction(scatter: Tensor) -> Tensor:
    """``[B, 1, 3]`` least eigenvector of ``[B, 3, 3]`` matrices. ``eigh`` would wait for a GPU."""
    scatter = F.normalize(scatter.flatten(1), eps=1e-30).view_as(scatter)
    # It is the adjugate's greatest, which high powers bring out.
    power = torch.linalg.cross(scatter.roll(1, dims=1), scatter.roll(2, dims=1))
    for _ in range(8):
        power = F.normalize(power.flatten(1)).view_as(power)
        power = power @ power
    row = power.norm(dim=2, keepdim=True).argmax(dim=1, keepdim=True)
    return F.normalize(power.take_along_dim(row, dim=1), dim=-1)
