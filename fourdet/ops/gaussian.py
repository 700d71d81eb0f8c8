"""Fits Gaussians to sets of 3D points, using closed forms instead of a linear algebra solver."""

from typing import NamedTuple

import torch
from torch import Tensor


class Gaussians(NamedTuple):
    """The Gaussians that ``fit_gaussians`` fitted to sets of J points.

    Attributes:
        mean: ``[..., 3]`` means μ.
        covariance: ``[..., 3, 3]`` covariance matrices Σ.
        mahalanobis: ``[..., J]`` squared Mahalanobis distance of each point, (x - μ)ᵀ Σ⁻¹ (x - μ).
        condition: ``[...]`` condition numbers: the largest eigenvalue of Σ divided by the smallest.

    Examples:
        >>> fitted = Gaussians(torch.zeros(3), torch.eye(3), torch.ones(8), torch.tensor(1.0))
    """

    mean: Tensor
    covariance: Tensor
    mahalanobis: Tensor
    condition: Tensor


def fit_gaussians(points: Tensor, valid: Tensor, epsilon: float) -> Gaussians:
    """Fit a Gaussian to each set of points, in float32 and without gradients.

    The covariance is divided by the number of valid points, not by one less.

    Args:
        points: ``[..., J, 3]`` coordinates.
        valid: A ``[..., J]`` mask of the points to fit to.
        epsilon: A positive number that is added to the diagonal of the covariance. It keeps the
            results finite for flat, collinear and single-point sets.
    """
    if not epsilon > 0:
        raise ValueError(f'epsilon must be above 0, got {epsilon}.')
    with torch.no_grad(), torch.autocast(points.device.type, enabled=False):
        axes = points.float().mT.contiguous()
        shares = (valid / valid.sum(dim=-1, keepdim=True).clamp(min=1))[..., None, :]
        mean = (axes * shares).sum(dim=-1)
        centered = axes - mean[..., None]
        identity = torch.eye(3, device=points.device)
        covariance = (centered * shares) @ centered.mT + epsilon * identity
        whitening = _inverse_cholesky(covariance, epsilon)
        mahalanobis = (whitening @ centered).square().sum(dim=-2)
        condition = _condition(covariance, whitening)
    return Gaussians(mean, covariance, mahalanobis, condition)


def weighted_shape(moments: Tensor, epsilon: float) -> Tensor:
    """Describe the Gaussian of weighted points, in float32 and without gradients.

    Args:
        moments: ``[..., 3, 4]`` weighted means. Row i holds the means of xᵢ, xᵢ·x, xᵢ·y and xᵢ·z.
        epsilon: Added to the diagonal of the covariance.

    Returns:
        ``[..., 13]`` values: the mean, the flattened covariance and its log condition number.
    """
    with torch.no_grad(), torch.autocast(moments.device.type, enabled=False):
        mean, identity = moments[..., 0], torch.eye(3, device=moments.device)
        covariance = moments[..., 1:] - mean[..., None] * mean[..., None, :] + epsilon * identity
        condition = _condition(covariance, _inverse_cholesky(covariance, epsilon))
        return torch.cat([mean, covariance.flatten(-2), condition.log()[..., None]], dim=-1)


def _condition(covariance: Tensor, whitening: Tensor) -> Tensor:
    # The smallest eigenvalue would be lost to rounding, so use the largest one of the inverse.
    return _largest_eigenvalue(covariance) * _largest_eigenvalue(whitening.mT @ whitening)


def _inverse_cholesky(matrix: Tensor, least_eigenvalue: float) -> Tensor:
    """Return L⁻¹, where L is the Cholesky factor of each ``[..., 3, 3]`` matrix."""
    xx, xy, xz, _, yy, yz, _, _, zz = matrix.flatten(-2).unbind(-1)
    a = xx.rsqrt()
    l21, l31 = xy * a, xz * a
    b = (yy - l21 * l21).clamp(min=least_eigenvalue).rsqrt()
    l32 = (yz - l31 * l21) * b
    c = (zz - l31 * l31 - l32 * l32).clamp(min=least_eigenvalue).rsqrt()
    zero = torch.zeros_like(a)
    rows = [a, zero, zero, -l21 * a * b, b, zero, (l21 * l32 * b - l31) * a * c, -l32 * b * c, c]
    return torch.stack(rows, dim=-1).unflatten(-1, (3, 3))


def _largest_eigenvalue(matrix: Tensor) -> Tensor:
    """Solve the characteristic cubic of symmetric ``[..., 3, 3]`` matrices for its largest root."""
    center = matrix.diagonal(dim1=-2, dim2=-1).mean(dim=-1)
    shifted = matrix - center[..., None, None] * torch.eye(3, device=matrix.device)
    spread = (shifted.square().sum(dim=(-2, -1)) / 6).sqrt()
    first, second, third = (shifted / spread.clamp(min=1e-20)[..., None, None]).unbind(-2)
    determinant = (first * torch.linalg.cross(second, third)).sum(dim=-1)
    return center + 2 * spread * torch.cos(torch.acos((determinant / 2).clamp(-1, 1)) / 3)
