"""Operators that build tubes and reduce them to tokens.

A tube is the neighbourhood of an anchor in space and time: K nearby points in each of the W frames
around the anchor's frame.
"""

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
    """Build each anchor's tube, with a ball query in every frame of its time window.

    Args:
        points: ``[B, T, N, 3 + F]`` coordinates, followed by any extra channels.
        anchors: ``[B, L, M, 3]`` coordinates of M anchors in each of L anchor frames.
        frames: ``[B, L, W]`` indices of the frames in each anchor frame's window. Indices outside
            the clip are clamped.
        time_offsets: ``[B, L, W]`` time difference dt to record for each of those frames.
        radius: The radius of the ball query.
        num_neighbors: The number of points K to take from each frame.
        empty: What to take from a frame with no point in the ball, as in ``ball_query``.

    Returns:
        offsets: ``[B, L, M, W, K, 4 + F]`` float32 values: dx, dy, dz and dt from the anchor,
            followed by the point's extra channels.
        counts: ``[B, L, M, W]`` numbers of real neighbours. The remaining slots are padding.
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
        raise ValueError(
            'points must be [B, T, N, 3 + F], anchors [B, L, M, 3], and frames and time_offsets '
            f'[B, L, W], got {shapes}.'
        )
    points, anchors, time_offsets = points.float(), anchors.float(), time_offsets.float()
    return backend(points, anchors, time_offsets).build_tubes(
        points, anchors, frames.long(), time_offsets, radius, num_neighbors, empty == 'nearest'
    )


def gaussian_moments(
    offsets: Tensor, counts: Tensor, radius: float, sigmas: Sequence[float], epsilon: float
) -> tuple[Tensor, Tensor]:
    """Fit a Gaussian to each tube, and sum the tube's offsets with weights from that Gaussian.

    A real neighbour at offset x, in units of ``radius``, has a weight proportional to exp(-‖x‖²/2σ²
    - ½ (x - μ)ᵀ Σ⁻¹ (x - μ)). The weights of a tube sum to 1, and padding is ignored. The result is
    float32.

    Args:
        offsets: ``[..., W, K, D]`` offsets from ``build_tubes``.
        counts: ``[..., W]`` counts from ``build_tubes``.
        radius: The unit of length for x, ``sigmas`` and the fitted Gaussian.
        sigmas: The values of σ. Each gives one set of weights.
        epsilon: Added to the diagonal of the covariance, as in ``fit_gaussians``.

    Returns:
        shapes: ``[..., 13]`` values: the mean μ, the flattened covariance Σ and log cond(Σ).
        moments: ``[..., len(sigmas), D, 1 + D]`` weighted sums. Row i holds the sum of the offsets'
            entry i, followed by the sums of its products with each of the D entries.
    """
    if offsets.ndim < 4 or offsets.shape[:-2] != counts.shape or offsets.shape[-1] < 3:
        shapes = list(offsets.shape), list(counts.shape)
        raise ValueError(f'offsets must be [..., W, K, D] and counts [..., W], got {shapes}.')
    if not all(value > 0 for value in (radius, epsilon, *sigmas)):
        raise ValueError(
            f'radius, sigmas and epsilon must be above 0, got {radius}, {sigmas} and {epsilon}.'
        )
    shape, moments = backend(offsets).gaussian_moments(
        offsets.float().flatten(0, -4), counts.long().flatten(0, -2), radius, list(sigmas), epsilon
    )
    return shape.unflatten(0, counts.shape[:-1]), moments.unflatten(0, counts.shape[:-1])


def tube_embedding(offsets: Tensor, weight: Tensor) -> Tensor:
    """Project each tube's points with a linear map, and max-pool over the points.

    This computes ``(offsets @ weight.T).amax(-2)`` in float32, but never stores the large
    ``[..., J, C]`` intermediate tensor.

    Args:
        offsets: ``[..., J, D]`` values of the J points in each tube.
        weight: The ``[C, D]`` weight of the linear map.

    Returns:
        ``[..., C]`` features, differentiable with respect to both arguments.
    """
    if offsets.ndim < 2 or weight.ndim != 2 or offsets.shape[-1] != weight.shape[1]:
        raise ValueError(
            f'offsets must be [..., J, D] and weight [C, D], got {list(offsets.shape)} and '
            f'{list(weight.shape)}.'
        )
    if not 0 < offsets.shape[-2] <= MAX_NEIGHBORS:
        raise ValueError(
            f'A tube must have between 1 and {MAX_NEIGHBORS} points, got {offsets.shape[-2]}.'
        )
    tubes = offsets.float().reshape(-1, *offsets.shape[-2:])
    return _TubeEmbedding.apply(tubes, weight.float()).reshape(*offsets.shape[:-2], len(weight))


class _TubeEmbedding(torch.autograd.Function):
    """Saves only the index of each maximum for the backward pass."""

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
