"""The GATS backbone. Its equations are our reconstruction from the paper's text."""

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
    """Attention with a learned bias that depends on the time between two tokens.

    The attention weights are softmax(q·k / √d + β·Φ(|τ_i - τ_j|)), where τ is a token's time, Φ is
    a small MLP and β is a learned factor for each head. The embedder's ``keys`` features are added
    to the keys.

    Args:
        *args: The arguments of ``Attention``.
        bias_channels: The hidden width of Φ. With 0, there is no bias.
        **kwargs: The keyword arguments of ``Attention``.
    """

    def __init__(self, *args: Any, bias_channels: int, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.phi = None
        if bias_channels:
            self.beta = nn.Parameter(torch.ones(self.num_heads))
            self.phi = nn.Sequential(
                nn.Linear(1, bias_channels),
                nn.GELU(),
                nn.Linear(bias_channels, self.num_heads, bias=False),  # Softmax cancels a bias.
            )

    def adapted_keys(self, k: Tensor, context: Tokens) -> Tensor:
        """Add the projection of ``context.keys`` to the ``[B, heads, S, head_channels]`` keys."""
        if context.keys is None:
            return k
        added = F.linear(with_class_row(context.keys, context), self.qkv.weight.chunk(3)[1])
        return k + added.unflatten(-1, (self.num_heads, -1)).transpose(1, 2)

    def mix(self, q: Tensor, k: Tensor, v: Tensor, context: Tokens) -> Tensor:
        """Attend with the time bias. All tensors are ``[B, heads, S, head_channels]``."""
        k = self.adapted_keys(k, context)
        if self.phi is None:
            return super().mix(q, k, v, context)
        # The bias depends only on the two tokens' frames, so it can be folded into q·k with L extra
        # channels: q gets its frame's row of biases, and k gets its frame as a one-hot vector. This
        # lets us keep using fused attention.
        head_channels = q.shape[-1]
        rows, one_hot = self._bias_factors(context)
        q = torch.cat([q, (rows * math.sqrt(head_channels)).to(q.dtype)], dim=-1)
        k = torch.cat([k, one_hot.to(k.dtype).expand_as(rows)], dim=-1)
        v = F.pad(v, (0, rows.shape[-1]))
        mixed = dot_product_attention(q, k, v, scale=head_channels**-0.5)
        return mixed[..., :head_channels]

    def _bias_factors(self, tokens: Tokens) -> tuple[Tensor, Tensor]:
        """Return the extra channels of q, ``[B, heads, S, L']``, and of k, ``[B, 1, S, L']``.

        L' is L rounded up to a multiple of 8, as fused kernels require. A class token gets zeros.
        """
        assert self.phi is not None
        slots = torch.arange(8 * math.ceil(tokens.grid[0] / 8), device=tokens.time.device)
        one_hot = (tokens.frame[..., None] == slots).float()
        times = (one_hot * tokens.time[..., None]).sum(dim=1) / one_hot.sum(dim=1).clamp(min=1)
        gaps = (times[:, :, None] - times[:, None]).abs()
        biases = (self.beta * self.phi(gaps.log1p()[..., None])).permute(0, 3, 1, 2)
        one_hot = with_class_row(one_hot, tokens)[:, None]
        return one_hot @ biases, one_hot


@BACKBONES.register_module()
class GATS(PSTTransformer):
    """The GATS backbone: a PST-Transformer whose attention depends on the time between tokens.

    Use it with ``GATSEmbedder``. GATS has no public code, so the equations are our reconstruction
    from the paper's text.

    Args:
        channels: The token width C. The model passes it in.
        temporal_scaling: Bias the attention by the time between tokens. A ``GATSEmbedder`` passes
            in its own setting.
        bias_channels: The hidden width of the MLP that computes the bias.
        **kwargs: The other arguments of ``PSTTransformer``.

    Examples:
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
