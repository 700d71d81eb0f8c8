"""The selective scan, which is the recurrence at the heart of a Mamba layer."""

from typing import Any

import torch
from torch import Tensor

from .backend import backend


def selective_scan(
    inputs: Tensor, steps: Tensor, rates: Tensor, writes: Tensor, reads: Tensor
) -> Tensor:
    """Run a linear recurrence along a sequence, separately for each channel.

    Each channel has a state h of N values, which starts at zero. For token i, the state becomes
    ``exp(steps[i] * rates) * h + inputs[i] * writes[i]``, and the output is its dot product with
    ``reads[i]``. In Mamba's notation, the arguments are Δ·u, Δ, A, B and C.

    Time and memory grow linearly with S. The states are not kept for the backward pass, which
    computes them again. The result is float32, even under autocast.

    Args:
        inputs: ``[B, S, E]`` values to add to the states.
        steps: ``[B, S, E]`` step sizes. A very large one, such as 1e30, clears the state.
        rates: ``[E, N]`` decay rates, which are usually negative.
        writes: ``[B, S, N]`` weights with which a token's input enters the state.
        reads: ``[B, S, N]`` weights with which a token's output is read from the state.

    Returns:
        ``[B, S, E]`` outputs, differentiable with respect to all arguments.
    """
    arguments = inputs, steps, rates, writes, reads
    if not (
        inputs.ndim == 3
        and rates.ndim == 2
        and 0 not in inputs.shape[1:]
        and steps.shape == inputs.shape
        and len(rates) == inputs.shape[2]
        and writes.shape == reads.shape == (*inputs.shape[:2], rates.shape[1])
    ):
        raise ValueError(
            'inputs and steps must be [B, S, E] with S and E above 0, rates [E, N], and writes '
            f'and reads [B, S, N], got {[list(tensor.shape) for tensor in arguments]}.'
        )
    return _SelectiveScan.apply(*(tensor.float() for tensor in arguments))


class _SelectiveScan(torch.autograd.Function):
    """Saves only the arguments for the backward pass."""

    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, steps: Tensor, rates: Tensor, writes: Tensor, reads: Tensor
    ) -> Tensor:
        ctx.backend = backend()
        ctx.save_for_backward(inputs, steps, rates, writes, reads)
        return ctx.backend.selective_scan(inputs, steps, rates, writes, reads)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, ...]:
        return ctx.backend.selective_scan_grad(grad, *ctx.saved_tensors)
