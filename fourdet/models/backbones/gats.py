"""GATS's temporal-scaling attention, reconstructed from the paper's prose."""

import math
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fourdet.registry import BACKBONES
from fourdet.structures import Tokens

from ..layers.attention import dot_product_attention
from .pst_transformer import DisplacementAttention, PSTTransformer, with_class_row


class TemporalScalingAttention(DisplacementAttention):
    """softmax(q·k / √d + β·Φ(|τ_i - τ_j|)), with the embedder's key features added to the keys.

    Args:
        bias_channels: The hidden width of Φ. 0 leaves the bias out.
    """

    def __init__(self, *args: Any, bias_channels: int, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.phi = None
        if bias_channels:
            self.beta = nn.Parameter(torch.ones(self.num_heads))
            self.phi = nn.Sequential(
                nn.Linear(1, bias_channels),
                nn.GELU(),
                nn.Linear(bias_channels, self.num_heads, bias=False),  # Softmax ignores a constant.
            )

    def adapted_keys(self, k: Tensor, context: Tokens) -> Tensor:
        """``[B, heads, S, head_channels]`` keys, plus the projection of the embedder's."""
        if context.keys is None:
            return k
        added = F.linear(with_class_row(context.keys, context), self.qkv.weight.chunk(3)[1])
        return k + added.unflatten(-1, (self.num_heads, -1)).transpose(1, 2)

    def mix(self, q: Tensor, k: Tensor, v: Tensor, context: Tokens) -> Tensor:
        k = self.adapted_keys(k, context)
        if self.phi is None:
            return super().mix(q, k, v, context)
        # The bias depends only on the two frames, so L more channels add it to q·k, which keeps
        # attention fused: q holds its frame's row of biases, and k its frame as a one-hot vector.
        head_channels = q.shape[-1]
        rows, one_hot = self._bias_factors(context)
        q = torch.cat([q, (rows * math.sqrt(head_channels)).to(q.dtype)], dim=-1)
        k = torch.cat([k, one_hot.to(k.dtype).expand_as(rows)], dim=-1)
        v = F.pad(v, (0, rows.shape[-1]))
        mixed = dot_product_attention(q, k, v, scale=head_channels**-0.5)
        return mixed[..., :head_channels]

    def _bias_factors(self, tokens: Tokens) -> tuple[Tensor, Tensor]:
        """``[B, heads, S, L']`` rows and ``[B, 1, S, L']`` one-hot frames, 0 for a class token."""
        assert self.phi is not None
        slots = torch.arange(8 * math.ceil(tokens.grid[0] / 8), device=tokens.time.device)
        one_hot = (tokens.frame[..., None] == slots).float()  # Fused kernels want multiples of 8.
        times = (one_hot * tokens.time[..., None]).sum(dim=1) / one_hot.sum(dim=1).clamp(min=1)
        gaps = (times[:, :, None] - times[:, None]).abs()
        biases = (self.beta * self.phi(gaps.log1p()[..., None])).permute(0, 3, 1, 2)
        one_hot = with_class_row(one_hot, tokens)[:, None]
        return one_hot @ biases, one_hot


@BACKBONES.register_module()
class GATS(PSTTransformer):
    """PST-Transformer whose attention knows the time between tokens. See ``docs/gats.md``.

    Args:
        channels: The width C of the tokens. The model passes it in.
        temporal_scaling: Bias attention by the time between tokens. A ``GATSEmbedder`` passes in
            its own setting.
        bias_channels: The hidden width of the MLP Φ that computes the bias.
        kwargs: The other arguments of :class:`PSTTransformer`.

    Example:
        >>> backbone = GATS(32, depth=2, num_heads=2, head_channels=16, mlp_channels=64)

    Paper:
        Tian and Wang, 2026. GATS: Gaussian Aware Temporal Scaling Transformer for Invariant 4D
        Spatio-Temporal Point Cloud Representation.
        https://arxiv.org/abs/2603.16154
    """

    def __init__(
        self, channels: int, temporal_scaling: bool = True, bias_channels: int = 16, **kwargs: Any
    ) -> None:
        width = bias_channels if temporal_scaling else 0
        attention = partial(TemporalScalingAttention, bias_channels=width)
        super().__init__(channels, attention=attention, **kwargs)
