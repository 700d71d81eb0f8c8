"""PST-Transformer (Fan, Yang and Kankanhalli)."""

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
    """Adds W · Σ_j a_ij (p_j - p_i) to each head's output. Its context is the tokens.

    The weights a_ij sum to 1, so that equals attention over v + W·p, minus W·p. It can thus use
    fused attention, and needs no S × S matrix.
    """

    def __init__(
        self, channels: int, num_heads: int, head_channels: int, *args: Any, **kwargs: Any
    ) -> None:
        super().__init__(channels, num_heads, head_channels, *args, **kwargs)
        self.displacement = nn.Linear(3, head_channels, bias=False)

    def attend(self, q: Tensor, k: Tensor, v: Tensor, context: Tokens) -> Tensor:
        # Centred, so that the subtraction loses few digits. A class token sits at the centre.
        xyz = context.xyz - context.xyz.mean(dim=1, keepdim=True)
        place = self.displacement(with_class_row(xyz, context))[:, None]
        # As views, q and k would keep the old v in memory until the backward pass.
        return self.mix(q.clone(), k.clone(), v + place, context) - place

    def mix(self, q: Tensor, k: Tensor, v: Tensor, context: Tokens) -> Tensor:
        """Σ_j a_ij v_j, all ``[B, heads, S, head_channels]``."""
        return dot_product_attention(q, k, v)


def with_class_row(values: Tensor, tokens: Tokens) -> Tensor:
    """``[B, S, D]`` values, with a row of zeros in front if the tokens have a class token."""
    if tokens.class_token is None:
        return values
    return torch.cat([torch.zeros_like(values[:, :1]), values], dim=1)


@BACKBONES.register_module()
class PSTTransformer(BaseModule):
    """Self-attention that also encodes how far each token is from those it attends to.

    Args:
        channels: The width C of the tokens. The model passes it in.
        dropout: In the MLP and, unlike in P4Transformer, after attention's output layer.
        displacement_std: The standard deviation of the displacement maps' initial weights. None
            keeps PyTorch's default.
        init_cfg: As in MMEngine's ``BaseModule``.
        attention: The blocks' attention class, for subclasses.
        transformer: The other arguments of :class:`~fourdet.models.layers.Transformer`.

    Example:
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
        return tokens.with_sequence(self.transformer(tokens.sequence, tokens))
