"""How much attention each token receives, in any backbone made of ``Transformer`` blocks."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fourdet.errors import FourdetError
from fourdet.models import ClipModel
from fourdet.models.layers import Attention, Transformer
from fourdet.structures import Clip, Tokens


@contextmanager
def outputs_of(module: nn.Module) -> Iterator[list[Any]]:
    """A list that gets each output of the module."""
    outputs: list[Any] = []
    with module.register_forward_hook(lambda _, __, output: outputs.append(output)):
        yield outputs


@torch.no_grad()
def received_attention(model: ClipModel, clip: Clip) -> tuple[Tokens, dict[str, Tensor]]:
    """The backbone's tokens, and by level the ``[B, S]`` attention in its last block.

    That is a token's weight, summed over the queries and averaged over the heads, so 1 is an even
    share. The levels are ``'tokens'`` and ``'coarse'``, where a token has its pool's value.
    """
    stacks = [m for m in model.backbone.modules() if isinstance(m, Transformer) and m.blocks]
    attentions: list[Any] = [stack.blocks[-1].attention for stack in stacks]
    if not attentions:
        raise FourdetError(
            f'model.backbone ({type(model.backbone).__name__}) has no attention to draw: it holds '
            'no block of fourdet.models.layers.Transformer.'
        )
    calls: list[tuple[Any, ...]] = []

    def record(attention: Attention, *arguments: Any) -> Tensor:
        calls.append((attention, *arguments))
        return type(attention).attend(attention, *arguments)

    try:
        for attention in attentions:
            attention.attend = partial(record, attention)
        with outputs_of(model.backbone) as outputs:
            model.output(clip)
    finally:
        for attention in attentions:
            del attention.attend

    tokens, levels = outputs[0], {}
    if (coarse := tokens.coarse) is not None:
        groups = coarse.grid[1]
        slots = tokens.frame * groups + (tokens.group if groups > 1 else 0)
        last = calls.pop()
        levels['coarse'] = _column_sums(coarse, *last).gather(1, slots)
        # The coarse level may be several stacks, whose queries are alike in shape.
        while len(calls) > 1 and calls[-1][1].shape == last[1].shape:
            calls.pop()
    if calls:
        levels = {'tokens': _column_sums(tokens, *calls[-1]), **levels}
    return tokens, levels


@torch.enable_grad()
def _column_sums(
    tokens: Tokens, attention: Attention, q: Tensor, k: Tensor, v: Tensor, context: Any
) -> Tensor:
    # The output is linear in v, so its gradient there holds the weights' column sums. That
    # suits every variant of attention, and needs no S × S matrix.
    v = v.detach().requires_grad_()
    mixed, size = attention.attend(q, k, v, context)[..., 0], tokens.index.shape[1]
    if tokens.present is not None:
        mixed = mixed * F.pad(tokens.present, (mixed.shape[2] - size, 0), value=True)[:, None]
    received = torch.autograd.grad(mixed.sum(), v)[0][..., -size:, 0].mean(dim=1)
    return received.reshape(-1, size)  # Attention within frames may have a row for each frame.
