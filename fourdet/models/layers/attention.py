"""Multi-head attention, and a scaled dot product that is also fast on CPUs in bf16."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .linear import Linear, linear

# This many bf16 attention scores fit into one core's cache. Longer sequences use the fused kernel,
# whose memory grows only linearly with their length.
_MAX_SCORES = 2**20


def dot_product_attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None, scale: float | None = None
) -> Tensor:
    """Compute ``F.scaled_dot_product_attention`` in the fastest way for the input.

    In bf16, PyTorch's fused CPU kernel takes two to five times as long as plain matrix products, so
    we use those instead.

    Args:
        q: ``[B, heads, Q, D]`` queries.
        k: ``[B, heads, S, D]`` keys.
        v: ``[B, heads, S, D]`` values.
        mask: A mask that broadcasts to ``[B, heads, Q, S]``. A float mask is added to the scores. A
            boolean mask marks the keys to attend to, and must leave at least one for each query.
        scale: The factor on the scores. The default is 1 / √D.

    Returns:
        ``[B, heads, Q, D]`` weighted sums of the values.
    """
    scores_of_a_head = q.shape[2] * k.shape[2]
    is_cpu_bf16 = q.is_cpu and q.dtype == torch.bfloat16 and not torch.compiler.is_compiling()
    if not (is_cpu_bf16 and 0 < scores_of_a_head <= _MAX_SCORES):
        return F.scaled_dot_product_attention(q, k, v, attn_mask=mask, scale=scale)
    q, k, v = q * (scale or q.shape[-1] ** -0.5), k.to(q.dtype), v.to(q.dtype)
    if mask is not None:
        return _unfused_attention(q, k, v, mask)
    # Process a few heads at a time, so that their scores stay in the cache between the two
    # products.
    heads = torch.get_num_threads() * (_MAX_SCORES // scores_of_a_head)
    runs = (x.flatten(0, 1).split(heads) for x in (q, k, v))
    return torch.cat(list(map(_unfused_attention, *runs))).unflatten(0, q.shape[:2])


def _unfused_attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None) -> Tensor:
    scores = q @ k.mT
    if mask is not None:
        is_boolean = mask.dtype == torch.bool
        scores = scores.masked_fill(~mask, -torch.inf) if is_boolean else scores + mask
    return scores.softmax(dim=-1).to(v.dtype) @ v


class Attention(nn.Module):
    """Multi-head self-attention. To write a variant, override ``attend``.

    A single head of width C has no output layer, and so no GELU or dropout either.

    Args:
        channels: The token width C.
        num_heads: The number of heads.
        head_channels: The width of each head.
        out_gelu: Apply a GELU after the output layer.
        dropout: The dropout rate on the output.

    Examples:
        >>> attention = Attention(32, num_heads=2, head_channels=16, out_gelu=False)
        >>> attention(torch.randn(2, 10, 32)).shape
        torch.Size([2, 10, 32])
    """

    def __init__(
        self,
        channels: int,
        num_heads: int,
        head_channels: int,
        out_gelu: bool,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.num_heads = num_heads
        inner = num_heads * head_channels
        self.qkv = Linear(channels, 3 * inner, bias=False)
        projects = num_heads > 1 or head_channels != channels
        self.out = Linear(inner, channels) if projects else nn.Identity()
        self.activation = nn.GELU() if projects and out_gelu else nn.Identity()
        self.dropout = nn.Dropout(dropout if projects else 0.0)

    def forward(self, x: Tensor, context: Any = None, skip: int = 0) -> Tensor:
        """Apply self-attention.

        Args:
            x: ``[B, S, C]`` tokens.
            context: Passed on to ``attend``.
            skip: The number of leading tokens that serve only as keys and values.

        Returns:
            ``[B, S - skip, C]`` outputs for the remaining tokens.
        """
        if skip:
            return self.cross(x[:, skip:], x, context)
        return self._attend_and_project(self.qkv(x).chunk(3, dim=-1), context)

    def cross(self, queries: Tensor, memory: Tensor, context: Any = None) -> Tensor:
        """Let ``[B, Q, C]`` queries attend to a ``[B, S, C]`` memory, and return ``[B, Q, C]``."""
        inner = self.qkv.out_features // 3
        to_q, to_kv = self.qkv.weight.split([inner, 2 * inner])
        return self._attend_and_project(
            (linear(queries, to_q), *linear(memory, to_kv).chunk(2, dim=-1)), context
        )

    def _attend_and_project(self, parts: Sequence[Tensor], context: Any) -> Tensor:
        q, k, v = (part.unflatten(-1, (self.num_heads, -1)).transpose(1, 2) for part in parts)
        mixed = self.attend(q, k, v, context)
        return self.dropout(self.activation(self.out(mixed.transpose(1, 2).flatten(2))))

    def attend(self, q: Tensor, k: Tensor, v: Tensor, context: Any) -> Tensor:
        """Compute the heads' outputs from ``[B, heads, S, head_channels]`` tensors.

        In this class, ``context`` is an optional attention mask. Subclasses may give it another
        meaning.
        """
        return dot_product_attention(q, k, v, context)
