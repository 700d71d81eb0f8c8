"""PPTr, the point primitive transformer (Wen et al., 2022)."""

import warnings
from typing import Any, Literal

import torch
from mmengine.model import BaseModule
from torch import Tensor

from fourdet.errors import FourdetError
from fourdet.registry import BACKBONES
from fourdet.structures import Tokens

from ..layers import Attention, Transformer
from ..layers.transformer import add_coarse_level


class PrimitiveAttention(Attention):
    """Attention among the tokens that have the same frame and the same group.

    The tokens are scattered back into their L × M grid, so that the attention mask is M × M for
    each frame rather than S × S.
    """

    def attend(self, q: Tensor, k: Tensor, v: Tensor, context: Tokens) -> Tensor:
        """Attend within the groups of ``context``. Tensors are ``[B, heads, S, D]``."""
        assert context.group is not None
        batch, heads, _, width = q.shape
        frames, anchors = context.grid
        clips = torch.arange(batch, device=q.device)[:, None]
        places = (context.index + clips * frames * anchors).flatten()

        def on_grid(values: Tensor, fill: float) -> Tensor:
            """Scatter ``[B, S, ...]`` values into a ``[B * L, M, ...]`` grid."""
            grid = values.new_full((batch * frames * anchors, *values.shape[2:]), fill)
            return grid.index_copy(0, places, values.flatten(0, 1)).unflatten(0, (-1, anchors))

        group = on_grid(context.group, -1)[:, None]  # Empty slots form a group of their own.
        q, k, v = (on_grid(x.transpose(1, 2), 0).transpose(1, 2) for x in (q, k, v))
        mixed = super().attend(q, k, v, group[..., None] == group[..., None, :])
        mixed = mixed.transpose(1, 2).flatten(0, 1).index_select(0, places)
        return mixed.view(batch, -1, heads, width).transpose(1, 2)


def _consecutive_groups(tokens: Tokens, num_groups: int) -> Tensor:
    """Split each frame's tokens into groups of consecutive anchors, and return ``[B, S]`` ids."""
    frames, anchors = tokens.grid
    present = tokens.index.new_zeros(len(tokens.index), frames * anchors).scatter(
        1, tokens.index, 1
    )
    counts = present.view(-1, frames, anchors).cumsum(dim=2)
    runs = (counts - 1) * num_groups // counts[..., -1:].clamp(min=1)
    return runs.flatten(1).gather(1, tokens.index)


@BACKBONES.register_module()
class PPTr(BaseModule):
    """A two-level transformer that attends within primitives, and then across them.

    A primitive is a group of tokens in one frame, such as those on one plane. The embedder can
    provide the groups (see ``planes`` in ``Point4DEmbedder``). Otherwise, each frame is split into
    groups of consecutive anchors.

    The lower level attends within each primitive, and gives the output's features. The upper level
    attends across the pooled primitives, and gives the output's ``coarse`` level.

    Args:
        channels: The token width C. The model passes it in.
        num_groups: The number of groups in a frame, if the embedder provides none.
        upper_level: Whether the upper level has one token for each of the ``'primitives'`` or for
            each of the ``'frames'``.
        init_cfg: How to initialise the weights, as in MMEngine's ``BaseModule``.
        **transformer: The arguments of ``Transformer``, which apply to both levels.

    Examples:
        >>> backbone = PPTr(32, depth=2, num_heads=2, head_channels=16, mlp_channels=64)

    Paper:
        Wen et al., 2022. Point Primitive Transformer for Long-Term 4D Point Cloud Video
        Understanding.
        https://arxiv.org/abs/2208.00281
    """

    forwards_to = Transformer
    two_levels = True

    def __init__(
        self,
        channels: int,
        num_groups: int = 8,
        upper_level: Literal['primitives', 'frames'] = 'primitives',
        init_cfg: dict | None = None,
        **transformer: Any,
    ) -> None:
        super().__init__(init_cfg)
        if upper_level not in ('primitives', 'frames'):
            raise FourdetError(
                f"upper_level must be 'primitives' or 'frames', not {upper_level!r}."
            )
        self.num_groups, self.upper_level = num_groups, upper_level
        self.lower = Transformer(channels, attention=PrimitiveAttention, **transformer)
        self.upper = Transformer(channels, **transformer)

    def forward(self, tokens: Tokens) -> Tokens:
        """Encode ``[B, S, C]`` tokens, keeping their shape, and add the coarse level."""
        if tokens.group is None:
            if tokens.index.shape[1] <= tokens.grid[0] * self.num_groups:
                warnings.warn(
                    f'With {self.num_groups} groups in each frame, every token is alone in its '
                    'group and has nothing to attend to. Lower model.backbone.num_groups, or use '
                    'more anchors.',
                    stacklevel=1,
                )
            tokens = tokens.replace(
                group=_consecutive_groups(tokens, self.num_groups), num_groups=self.num_groups
            )
        tokens = tokens.replace(features=self.lower(tokens.features.relu(), tokens))
        return add_coarse_level(tokens, self.upper, by_group=self.upper_level == 'primitives')
