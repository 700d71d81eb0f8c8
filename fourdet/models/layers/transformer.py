"""The pre-norm transformer that all backbones and the decoder are made of."""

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
            x = self._run_block(block, x, context, skip if number == len(self.blocks) else 0)
        return self.norm(x if self.blocks else x[:, skip:])

    def cross(self, queries: Tensor, memory: Tensor) -> Tensor:
        """``[B, Q, C]`` queries that attend to the ``[B, S, C]`` memory, and not to each other."""
        for block in self.blocks:
            queries = self._run_block(block.cross, queries, memory)
        return self.norm(queries)

    def _run_block(self, block: Any, *arguments: Any) -> Tensor:
        if self.checkpointing and torch.is_grad_enabled():
            return checkpoint(block, *arguments, use_reentrant=False)
        return block(*arguments)


def add_coarse_level(tokens: Tokens, transformer: Transformer, by_group: bool) -> Tokens:
    """Pool each frame, or each of its groups; apply ReLU and the blocks; keep as ``coarse``."""
    coarse = tokens.coarsen(by_group)
    sequence = coarse.replace(features=coarse.features.relu()).sequence
    coarse = coarse.with_sequence(transformer(sequence, coarse.attention_mask))
    return tokens.replace(coarse=coarse, class_token=coarse.class_token)
