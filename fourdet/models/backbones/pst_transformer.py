"""PST-Transformer (Fan, Yang and Kankanhalli, 2022)."""

from functools import partial
from typing import Any

import torch
from mmengine.model import BaseModule
from torch import Tensor, nn

from fourdet.registry import BACKBONES
from fourdet.structures import Tokens

from ..layers import Attention, Transformer
from ..layers.attention import dot_product_attention


class DisplacementAttention(Attention):
    """Attention that also encodes the displacement from a token to the tokens it attends to.

    It adds W · Σ_j a_ij (p_j - p_i) to each head's output, where a_ij are the attention weights and
    p are the anchor positions. The weights sum to 1, so this equals attention over the values v +
    W·p, minus W·p. That form works with fused attention and needs no S × S matrix.

    It takes the arguments of ``Attention``, and its ``context`` is the ``Tokens``.
    """

    def __init__(
        self, channels: int, num_heads: int, head_channels: int, *args: Any, **kwargs: Any
    ) -> None:
        super().__init__(channels, num_heads, head_channels, *args, **kwargs)
        self.displacement = nn.Linear(3, head_channels, bias=False)

    def attend(self, q: Tensor, k: Tensor, v: Tensor, context: Tokens) -> Tensor:
        """Attend over ``[B, heads, S, head_channels]`` tensors, and add the displacement term."""
        # Centre the positions, so that the subtraction below loses little precision. A class token
        # is placed at the centre.
        xyz = context.xyz - context.xyz.mean(dim=1, keepdim=True)
        place = self.displacement(with_class_row(xyz, context))[:, None]
        # q and k are views of the same tensor as v. Without the copies, they would keep the old v
        # in memory until the backward pass.
        return self.mix(q.clone(), k.clone(), v + place, context) - place

    def mix(self, q: Tensor, k: Tensor, v: Tensor, context: Tokens) -> Tensor:
        """Compute Σ_j a_ij v_j from ``[B, heads, S, head_channels]`` tensors."""
        return dot_product_attention(q, k, v)


def with_class_row(values: Tensor, tokens: Tokens) -> Tensor:
    """Prepend a row of zeros to ``[B, S, D]`` values if the tokens have a class token."""
    if tokens.class_token is None:
        return values
    return torch.cat([torch.zeros_like(values[:, :1]), values], dim=1)


@BACKBONES.register_module()
class PSTTransformer(BaseModule):
    """A transformer whose attention also encodes the displacements between tokens.

    Args:
        channels: The token width C. The model passes it in.
        dropout: The dropout rate in the MLP and, unlike in P4Transformer, after the attention's
            output layer.
        displacement_std: The standard deviation of the displacement layers' initial weights. None
            keeps PyTorch's default.
        init_cfg: How to initialise the weights, as in MMEngine's ``BaseModule``.
        attention: The attention class of the blocks, for subclasses to replace.
        **transformer: The other arguments of ``Transformer``, such as ``depth`` and ``num_heads``.

    Examples:
        >>> backbone = PSTTransformer(32, depth=2, num_heads=2, head_channels=16, mlp_channels=64)

    Paper:
        Fan, Yang and Kankanhalli, 2022. Point Spatio-Temporal Transformer Networks for Point Cloud
        Video Modeling.
        https://doi.org/10.1109/TPAMI.2022.3161735
    """

    forwards_to = Transformer

    def __init__(
        self,
        channels: int,
        dropout: float = 0.0,
        displacement_std: float | None = None,
        init_cfg: dict | None = None,
        *,
        attention: Any = DisplacementAttention,
        **transformer: Any,
    ) -> None:
        super().__init__(init_cfg)
        attention = partial(attention, dropout=dropout)
        self.transformer = Transformer(
            channels, dropout=dropout, attention=attention, **transformer
        )
        if displacement_std is not None:
            for module in self.modules():
                if isinstance(module, DisplacementAttention):
                    nn.init.normal_(module.displacement.weight, std=displacement_std)

    def forward(self, tokens: Tokens) -> Tokens:
        """Encode ``[B, S, C]`` tokens, keeping their shape."""
        return tokens.with_sequence(self.transformer(tokens.sequence, tokens))
