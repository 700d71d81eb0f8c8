"""The tube embedding, fused so that the tokens × neighbours × channels tensor never exists."""

from typing import Any

import torch
from torch import Tensor

from .backend import backend
from .contracts import MOST_NEIGHBORS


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
    if not 0 < offsets.shape[-2] <= MOST_NEIGHBORS:
        raise ValueError(f'a tube must have 1 to {MOST_NEIGHBORS} points, got {offsets.shape[-2]}')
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
