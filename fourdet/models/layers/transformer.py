"""The pre-norm transformer that all backbones and the decoder are made of."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from fourdet.errors import FourdetError

from .dot_product import dot_product_attention
from .linear import Linear, linear


class Attention(nn.Module):
    """Multi-head self-attention. A variant overrides :meth:`attend`.

    Args:
        channels: The width C.
        num_heads, head_channels: The number of heads, and the width of each.
        out_gelu: Apply a GELU after the output layer.
        dropout: The dropout rate after that.

    Example:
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
        """``[B, S, C]`` to ``[B, S - skip, C]``: the first ``skip`` tokens make no query."""
        if skip:
            return self.cross(x[:, skip:], x, context)
        return self._mix(self.qkv(x).chunk(3, dim=-1), context)

    def cross(self, queries: Tensor, memory: Tensor, context: Any = None) -> Tensor:
        """``[B, Q, C]`` queries attend to the ``[B, S, C]`` memory alone."""
        inner = self.qkv.out_features // 3
        to_q, to_kv = self.qkv.weight.split([inner, 2 * inner])
        return self._mix((linear(queries, to_q), *linear(memory, to_kv).chunk(2, dim=-1)), context)

    def _mix(self, parts: Sequence[Tensor], context: Any) -> Tensor:
        q, k, v = (part.unflatten(-1, (self.num_heads, -1)).transpose(1, 2) for part in parts)
        mixed = self.attend(q, k, v, context)
        return self.dropout(self.activation(self.out(mixed.transpose(1, 2).flatten(2))))

    def attend(self, q: Tensor, k: Tensor, v: Tensor, context: Any) -> Tensor:
        """Mix ``[B, heads, S, head_channels]`` values. ``context`` is an optional mask here."""
        return dot_product_attention(q, k, v, context)


class _Block(nn.Module):
    def __init__(
        self, channels: int, attention: Attention, hidden: int, dropout: float, drop_path: float
    ) -> None:
        super().__init__()
        self.drop_path = drop_path
        self.attention_norm = nn.LayerNorm(channels)
        self.attention = attention
        self.mlp_norm = nn.LayerNorm(channels)
        self.mlp = nn.Sequential(
            Linear(channels, hidden),
            nn.GELU(),
            nn.Dropout(dropout),
            Linear(hidden, channels),
            nn.Dropout(dropout),
        )

    def forward(self, x: Tensor, context: Any, skip: int) -> Tensor:
        mixed = self.attention(self.attention_norm(x), context, skip)
        return self._add_branches(x[:, skip:] if skip else x, mixed)

    def cross(self, queries: Tensor, memory: Tensor) -> Tensor:
        mixed = self.attention.cross(*map(self.attention_norm, (queries, memory)))
        return self._add_branches(queries, mixed)

    def _add_branches(self, x: Tensor, mixed: Tensor) -> Tensor:
        x = x + self._drop_path(mixed)
        return x + self._drop_path(self.mlp(self.mlp_norm(x)))

    def _drop_path(self, branch: Tensor) -> Tensor:
        """Drop a ``[B, S, C]`` residual branch for whole clips, and scale up the others'."""
        if not (self.training and self.drop_path):
            return branch
        return branch * F.dropout(branch.new_ones(len(branch), 1, 1), self.drop_path)


class Transformer(nn.Module):
    """A stack of blocks: ``x += attention(LN(x))``, then ``x += MLP(LN(x))``.

    Args:
        channels: The width C.
        depth: The number of blocks.
        num_heads, head_channels: The number of attention heads, and the width of each. Their
            product need not be C.
        mlp_channels: The MLP's hidden width.
        dropout: After the MLP's GELU and after its second layer.
        out_gelu: A GELU after attention's output layer, as in all released models.
        final_norm: A LayerNorm after the last block.
        drop_path_rate: Stochastic depth (Huang et al., 2016). The chance that a clip skips a
            residual branch rises linearly over the blocks, to this in the last.
        checkpointing: Gradient checkpointing: keep only each block's input for the backward pass,
            and compute the block again there.
        attention: Makes each block's attention, from :class:`Attention`'s arguments.

    Example:
        >>> blocks = Transformer(32, depth=2, num_heads=2, head_channels=16, mlp_channels=64)
        >>> blocks(torch.randn(2, 10, 32)).shape
        torch.Size([2, 10, 32])
    """

    def __init__(
        self,
        channels: int,
        depth: int,
        num_heads: int,
        head_channels: int,
        mlp_channels: int,
        dropout: float = 0.0,
        out_gelu: bool = True,
        final_norm: bool = False,
        *,
        drop_path_rate: float = 0.0,
        checkpointing: bool = False,
        attention: Callable[[int, int, int, bool], Attention] = Attention,
    ) -> None:
        super().__init__()
        if not 0 <= drop_path_rate < 1:
            raise FourdetError(f'drop_path_rate must be from 0 to below 1, got {drop_path_rate}.')
        self.checkpointing = checkpointing
        attentions = (attention(channels, num_heads, head_channels, out_gelu) for _ in range(depth))
        self.blocks = nn.ModuleList(
            _Block(channels, own, mlp_channels, dropout, drop_path_rate * number / depth)
            for number, own in enumerate(attentions, 1)
        )
        self.norm = nn.LayerNorm(channels) if final_norm else nn.Identity()

    def forward(self, x: Tensor, context: Any = None, skip: int = 0) -> Tensor:
        """``[B, S, C]`` to ``[B, S - skip, C]``.

        Args:
            context: Goes to every block's attention.
            skip: So many leading tokens are attended to, but their outputs are not needed.
                Only :class:`Attention` itself supports this, and not its variants.
        """
        for number, block in enumerate(self.blocks, 1):
            x = self._run(block, x, context, skip if number == len(self.blocks) else 0)
        return self.norm(x if self.blocks else x[:, skip:])

    def cross(self, queries: Tensor, memory: Tensor) -> Tensor:
        """``[B, Q, C]`` queries that attend to the ``[B, S, C]`` memory, and not to each other."""
        for block in self.blocks:
            queries = self._run(block.cross, queries, memory)
        return self.norm(queries)

    def _run(self, block: Any, *arguments: Any) -> Tensor:
        if self.checkpointing and torch.is_grad_enabled():
            return checkpoint(block, *arguments, use_reentrant=False)
        return block(*arguments)
