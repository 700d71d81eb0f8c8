"""Tubes: an anchor's neighbours in each frame of a window."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .backend import backend
from .contracts import MAX_NEIGHBORS
from .points import EmptyBall, check_ball


def build_tubes(
    points: Tensor,
    anchors: Tensor,
    frames: Tensor,
    time_offsets: Tensor,
    radius: float,
    num_neighbors: int,
    *,
    empty: EmptyBall = 'first',
) -> tuple[Tensor, Tensor]:
    """Ball-query every anchor in each frame of its window.

    Args:
        points: ``[B, T, N, 3 + F]``: xyz, then any features.
        anchors: ``[B, L, M, 3]``.
        frames: ``[B, L, W]`` the frames in each anchor frame's window, clamped to the clip.
        time_offsets: ``[B, L, W]`` the dt to record for each of them.
        radius, num_neighbors, empty: As in :func:`ball_query`.

    Returns:
        ``[B, L, M, W, K, 4 + F]`` float32 offsets (dx, dy, dz, dt, features), and the
        ``[B, L, M, W]`` numbers of true neighbours.
    """
    check_ball(radius, num_neighbors, empty)
    if not (
        points.ndim == anchors.ndim == 4
        and points.shape[3] >= 3 == anchors.shape[3]
        and 0 not in points.shape[1:]
        and len(points) == len(anchors)
        and frames.ndim == 3
        and frames.shape == time_offsets.shape
        and frames.shape[:2] == anchors.shape[:2]
    ):
        shapes = [list(tensor.shape) for tensor in (points, anchors, frames, time_offsets)]
        raise ValueError(f'expected [B, T, N, 3 + F], [B, L, M, 3] and twice [B, L, W]: {shapes}')
    points, anchors, time_offsets = points.float(), anchors.float(), time_offsets.float()
    return backend(points, anchors, time_offsets).build_tubes(
        points, anchors, frames.long(), time_offsets, radius, num_neighbors, empty == 'nearest'
    )


def gaussian_moments(
    offsets: Tensor, counts: Tensor, radius: float, sigmas: Sequence[float], epsilon: float
) -> tuple[Tensor, Tensor]:
    """Fit a Gaussian to each tube's true neighbours, and weight them by it. Float32.

    A neighbour x, in radii, has the weight exp(-‖x‖²/2σ² - ½ (x - μ)ᵀ Σ⁻¹ (x - μ)), and a tube's
    weights sum to 1.

    Args:
        offsets, counts: ``[..., W, K, D]`` and ``[..., W]``, as :func:`build_tubes` gives them.
        radius: The unit of x, ``sigmas`` and the Gaussian.
        epsilon: See :func:`fit_gaussians`.

    Returns:
        ``[..., 13]``: μ, Σ and log cond(Σ). And ``[..., len(sigmas), D, 1 + D]``: the weighted
        sums of each entry of the offsets, alone and times each entry.
    """
    if offsets.ndim < 4 or offsets.shape[:-2] != counts.shape or offsets.shape[-1] < 3:
        shapes = list(offsets.shape), list(counts.shape)
        raise ValueError(f'expected [..., W, K, D] and [..., W], got {shapes}')
    if not all(value > 0 for value in (radius, epsilon, *sigmas)):
        raise ValueError('radius, sigmas and epsilon must be above 0')
    shape, moments = backend(offsets).gaussian_moments(
        offsets.float().flatten(0, -4), counts.long().flatten(0, -2), radius, list(sigmas), epsilon
    )
    return shape.unflatten(0, counts.shape[:-1]), moments.unflatten(0, counts.shape[:-1])


def tube_embedding(offsets: Tensor, weight: Tensor) -> Tensor:
    """``(offsets @ weight.T).amax(-2)`` in float32, keeping only each maximum's position.

    Args:
        offsets: ``[..., J, D]``, the J neighbours of each token.
        weight: ``[C, D]``.

    Returns:
        ``[..., C]``, differentiable in both arguments.
    """
    if offsets.ndim < 2 or weight.ndim != 2 or offsets.shape[-1] != weight.shape[1]:
        raise ValueError(
            f'expected [..., J, D] and [C, D], got {list(offsets.shape)} and {list(weight.shape)}'
        )
    if not 0 < offsets.shape[-2] <= MAX_NEIGHBORS:
        raise ValueError(f'a tube must have 1 to {MAX_NEIGHBORS} points, got {offsets.shape[-2]}')
    tubes = offsets.float().reshape(-1, *offsets.shape[-2:])
    return _TubeEmbedding.apply(tubes, weight.float()).reshape(*offsets.shape[:-2], len(weight))


class _TubeEmbedding(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, offsets: Tensor, weight: Tensor) -> Tensor:
        ctx.backend = backend()
        features, winners = ctx.backend.tube_max(offsets, weight)
        ctx.save_for_backward(offsets, weight, winners)
        return features

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
        offsets, weight, winners = ctx.saved_tensors
        offsets_grad = weight_grad = None
        if ctx.needs_input_grad[0]:
            slots = winners.long()[..., None].expand(-1, -1, weight.shape[1])
            offsets_grad = torch.zeros_like(offsets).scatter_add(1, slots, grad[..., None] * weight)
        if ctx.needs_input_grad[1]:
            weight_grad = ctx.backend.tube_max_weight_grad(grad, offsets, winners)
        return offsets_grad, weight_grad
