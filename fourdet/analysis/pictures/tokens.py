"""Panels that show one clip's tokens: their anchors, masks, reconstruction and attention."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from scipy.spatial import KDTree
from torch import Tensor, nn

from fourdet.errors import FourdetError
from fourdet.models import ClipModel
from fourdet.models.layers import Attention, Transformer
from fourdet.ops import farthest_point_sample
from fourdet.structures import Clip, Tokens
from fourdet.visualization.canvas import PALE
from fourdet.visualization.panel import Panel, PointStyle

_REST = PointStyle(PALE, size=0.9)
_VISIBLE = PointStyle('#3b82c4', 'visible')
_TUBES_SHOWN = 3


def tube_panel(points: np.ndarray, tokens: Tokens, radius: float | None) -> Panel:
    """Show all anchors, and the tubes of a few anchors that lie far apart."""
    layers = {
        _REST: list(points),
        PointStyle('#1f2328', 'anchor', 1.5): _by_frame(tokens, tokens.xyz),
    }
    if tokens.tubes is None:
        return Panel.of_layers('anchors', layers)
    (frames, anchors), window = tokens.grid, tokens.tubes.offsets.shape[2]
    grid = tokens.xyz[0].unflatten(0, tokens.grid)
    # Choose anchors near the same places in every frame, so that the tubes do not jump about.
    places = grid[0, farthest_point_sample(grid[:1], min(_TUBES_SHOWN, anchors))[0]]
    nearest = torch.cdist(places.expand(frames, -1, -1), grid).argmin(dim=2)
    few = tokens.select((nearest + anchors * torch.arange(frames)[:, None]).view(1, -1))
    slots = {
        PointStyle('#2ca02c', 'tube: earlier in the clip'): slice(window // 2),
        PointStyle('#ff7f0e', 'tube: this frame', 1.1): _own_slot(few),
        PointStyle('#9467bd', 'tube: later in the clip'): slice(window // 2 + 1, None),
    }
    layers |= {style: _tube_points(few, s) for style, s in slots.items() if range(window)[s]}
    centers = _by_frame(few, few.xyz) if radius else ()
    balls = [np.c_[some, np.full(len(some), radius)] for some in centers]
    return Panel.of_layers('anchors and tubes', layers, balls)


def mask_panel(points: np.ndarray, visible: Tokens, masked: Tokens) -> Panel:
    """Show the visible and the masked anchors, and the points in the visible tubes."""
    layers = {_REST: list(points)}
    if visible.tubes is not None:
        layers[_VISIBLE] = _tube_points(visible, _own_slot(visible))
    layers[PointStyle('#d62728', 'masked anchor', 1.4)] = _by_frame(masked, masked.xyz)
    layers[PointStyle('#0b3c78', 'visible anchor', 1.5)] = _by_frame(visible, visible.xyz)
    hidden, kept = masked.index.shape[1], visible.index.shape[1]
    return Panel.of_layers(f'{hidden / (hidden + kept):.0%} masked', layers)


def reconstruction_panels(
    points: np.ndarray, visible: Tokens, masked: Tokens, predicted: Tensor
) -> list[Panel]:
    """Show the input, its visible part, and the ``[1, masked, W, K, 3]`` prediction added to it."""
    seen = {_VISIBLE: _tube_points(visible, _own_slot(visible))}
    filled = {
        PointStyle('#ff7f0e', 'reconstructed'): _by_frame(
            masked, predicted[:, :, _own_slot(masked)]
        )
    }
    return [
        Panel.of_layers('input', {PointStyle('#57606a'): list(points)}),
        Panel.of_layers('masked input', seen),
        Panel.of_layers('reconstruction', seen | filled),
    ]


def attention_panel(title: str, points: np.ndarray, tokens: Tokens, received: Tensor) -> Panel:
    """Colour each point by its nearest anchor's value in the ``[1, S]`` tensor ``received``."""
    frames = zip(points, _by_frame(tokens, tokens.xyz), strict=True)
    nearest = [KDTree(anchors).query(frame)[1] for frame, anchors in frames]
    # On a log scale, since a few tokens often draw most of the attention.
    shades = _by_frame(tokens, received.clamp(min=1e-3).log()[..., None])
    values = [shade[rows, 0] for shade, rows in zip(shades, nearest, strict=True)]
    ends = 'least attended to', 'most attended to'
    return Panel.of_values(title, list(points), values, 'plasma', ends)


def _by_frame(tokens: Tokens, values: Tensor, kept: Tensor | None = None) -> list[np.ndarray]:
    """Split ``[1, S, ..., D]`` values into one ``[n, D]`` array per frame, masked by ``kept``."""
    kept = torch.ones_like(values[..., 0], dtype=torch.bool) if kept is None else kept
    rows = (tokens.frame == frame for frame in range(tokens.grid[0]))
    return [values[own][kept[own]].cpu().numpy() for own in rows]


def _own_slot(tokens: Tokens) -> slice:
    """The position of the anchor's own frame within a tube's window."""
    assert tokens.tubes is not None
    middle = tokens.tubes.offsets.shape[2] // 2
    return slice(middle, middle + 1)


def _tube_points(tokens: Tokens, slots: slice) -> list[np.ndarray]:
    assert tokens.tubes is not None
    points = tokens.xyz[:, :, None, None] + tokens.tubes.offsets[:, :, slots, :, :3]
    return _by_frame(tokens, points, tokens.tubes.valid[:, :, slots])


@contextmanager
def outputs_of(module: nn.Module) -> Iterator[list[Any]]:
    """Collect the module's outputs in a list while the block runs."""
    outputs: list[Any] = []
    with module.register_forward_hook(lambda _, __, output: outputs.append(output)):
        yield outputs


@torch.no_grad()
def received_attention(model: ClipModel, clip: Clip) -> tuple[Tokens, dict[str, Tensor]]:
    """Return the backbone's tokens, and the ``[B, S]`` attention they receive in its last block.

    A token's value is its attention weight, summed over the queries and averaged over the heads, so
    uniform attention gives 1. There is one tensor for each of the backbone's levels, ``'tokens'``
    and ``'coarse'``. At the coarse level, a token has the value of the pool that it belongs to.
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
        # The coarse level may consist of several stacks, which all have queries of the same shape.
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
    # works for every variant of attention, and needs no S × S matrix.
    v = v.detach().requires_grad_()
    mixed, size = attention.attend(q, k, v, context)[..., 0], tokens.index.shape[1]
    if tokens.present is not None:
        mixed = mixed * F.pad(tokens.present, (mixed.shape[2] - size, 0), value=True)[:, None]
    received = torch.autograd.grad(mixed.sum(), v)[0][..., -size:, 0].mean(dim=1)
    return received.reshape(-1, size)  # Attention within frames may have a row for each frame.
