"""The pre-norm transformer from which the backbones and the decoder are built."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from fourdet.errors import FourdetError
from fourdet.structures import Tokens

from .attention import Attention
from .linear import Linear


def drop_path(branch: Tensor, rate: float) -> Tensor:
    """Zero a ``[B, S, C]`` residual branch for random clips, and rescale it for the others."""
    return branch * F.dropout(branch.new_ones(len(branch), 1, 1), rate) if rate else branch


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
        rate = self.drop_path if self.training else 0.0
        x = x + drop_path(mixed, rate)
        return x + drop_path(self.mlp(self.mlp_norm(x)), rate)


class Transformer(nn.Module):
    """A stack of pre-norm blocks, each ``x += attention(LN(x))`` and then ``x += MLP(LN(x))``.

    Args:
        channels: The token width C.
        depth: The number of blocks.
        num_heads: The number of attention heads.
        head_channels: The width of each head. The heads' total width does not have to be C.
        mlp_channels: The hidden width of the MLP.
        dropout: The dropout rate after the MLP's GELU and after its second layer.
        out_gelu: Apply a GELU after the attention's output layer, as the papers' released models
            do.
        final_norm: Apply a LayerNorm after the last block.
        drop_path_rate: The rate of stochastic depth (Huang et al., 2016). The probability that a
            clip skips a residual branch rises linearly over the blocks, and reaches this value in
            the last one.
        checkpointing: Use gradient checkpointing. It saves memory by storing only each block's
            input and computing the block again in the backward pass.
        attention: A callable that builds each block's attention from the first four arguments of
            ``Attention``.

    Examples:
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
            raise FourdetError(
                f'drop_path_rate must be at least 0 and below 1, got {drop_path_rate}.'
            )
        self.checkpointing = checkpointing
        attentions = (attention(channels, num_heads, head_channels, out_gelu) for _ in range(depth))
        self.blocks = nn.ModuleList(
            _Block(channels, own, mlp_channels, dropout, drop_path_rate * number / depth)
            for number, own in enumerate(attentions, 1)
        )
        self.norm = nn.LayerNorm(channels) if final_norm else nn.Identity()

    def forward(self, x: Tensor, context: Any = None, skip: int = 0) -> Tensor:
        """Run the blocks with self-attention.

        Args:
            x: ``[B, S, C]`` tokens.
            context: Passed to the attention of every block. For ``Attention`` it is an optional
                mask.
            skip: The number of leading tokens that are attended to but whose outputs are not
                needed. ``Attention`` supports this, but its subclasses do not.

        Returns:
            ``[B, S - skip, C]`` outputs for the remaining tokens.
        """
        for number, block in enumerate(self.blocks, 1):
            x = self._run_block(block, x, context, skip if number == len(self.blocks) else 0)
        return self.norm(x if self.blocks else x[:, skip:])

    def cross(self, queries: Tensor, memory: Tensor) -> Tensor:
        """Run the blocks with cross-attention, and return ``[B, Q, C]``.

        The ``[B, Q, C]`` queries attend to the ``[B, S, C]`` memory, but not to each other.
        """
        for block in self.blocks:
            queries = self._run_block(block.cross, queries, memory)
        return self.norm(queries)

    def _run_block(self, block: Any, *arguments: Any) -> Tensor:
        if self.checkpointing and torch.is_grad_enabled():
            return checkpoint(block, *arguments, use_reentrant=False)
        return block(*arguments)


def add_coarse_level(tokens: Tokens, transformer: Transformer, by_group: bool) -> Tokens:
    """Pool the tokens, apply a ReLU and a transformer, and store the result as ``coarse``.

    Args:
        tokens: The tokens to pool. Their own features are not changed.
        transformer: The blocks to run on the pooled tokens and any class token.
        by_group: Pool each group of a frame separately, instead of the whole frame.
    """
    coarse = tokens.coarsen(by_group)
    sequence = coarse.replace(features=coarse.features.relu()).sequence
    coarse = coarse.with_sequence(transformer(sequence, coarse.attention_mask))
    return tokens.replace(coarse=coarse, class_token=coarse.class_token)
