"""Mamba, a sequence model whose cost grows linearly with the number of tokens."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from fourdet.errors import FourdetError
from fourdet.ops import selective_scan
from fourdet.structures.tokens import take_rows

from .linear import Linear
from .transformer import drop_path

_FIRST_STEPS = 0.001, 0.1  # The range of the step sizes before training.
_CLEARING_STEP = 1e30  # After a step of this size, nothing is left of the state.


class MambaMixer(nn.Module):
    """Mixes each token with the earlier ones, by a short convolution and a selective scan."""

    def __init__(
        self, channels: int, hidden: int, state_size: int, kernel: int, step_rank: int
    ) -> None:
        super().__init__()
        self.selection_sizes = [step_rank, state_size, state_size]
        self.widen = Linear(channels, 2 * hidden, bias=False)
        self.convolution = nn.Conv1d(hidden, hidden, kernel, groups=hidden)
        self.selection = Linear(hidden, sum(self.selection_sizes), bias=False)
        self.step = Linear(step_rank, hidden)
        self.log_rates = nn.Parameter(torch.arange(1.0, state_size + 1).log().repeat(hidden, 1))
        self.skip = nn.Parameter(torch.ones(hidden))
        self.out = Linear(hidden, channels, bias=False)
        with torch.no_grad():
            steps = torch.empty(hidden).uniform_(*map(math.log, _FIRST_STEPS)).exp()
            self.step.bias.copy_(steps.expm1().log())  # This is the inverse of softplus.

    def forward(self, x: Tensor, parts: tuple[Tensor, int] | None) -> Tensor:
        """Mix ``[B, S, C]`` tokens. ``parts`` is as in ``Mamba.forward``."""
        values, gates = self.widen(x).chunk(2, dim=2)
        values = self._convolve(values) if parts is None else self._convolve_parts(values, *parts)
        values = F.silu(values)
        low_rank, writes, reads = self.selection(values).split(self.selection_sizes, dim=2)
        steps = F.softplus(self.step(low_rank).float())
        inputs = steps * values
        if parts is not None:
            is_first = F.pad(parts[0][:, 1:] - parts[0][:, :-1], (1, 0)) > 0
            steps = steps.masked_fill(is_first[..., None], _CLEARING_STEP)
        mixed = selective_scan(inputs, steps, -self.log_rates.exp(), writes, reads)
        return self.out((mixed + self.skip * values) * F.silu(gates))

    def _convolve(self, values: Tensor) -> Tensor:
        """Convolve ``[B, S, E]`` values, so that each token sees itself and the few before it."""
        weight, bias = self.convolution.weight, self.convolution.bias
        # As an image with its channels last, the sequence does not have to be transposed.
        image = F.pad(values, (0, 0, weight.shape[2] - 1, 0))[:, None].permute(0, 3, 1, 2)
        convolved = F.conv2d(image, weight[:, :, None], bias, groups=len(weight))
        return convolved.permute(0, 2, 3, 1).flatten(1, 2)

    def _convolve_parts(self, values: Tensor, part: Tensor, count: int) -> Tensor:
        """Convolve each part of the sequences separately, by putting zeros between the parts."""
        (batch, length, width), gap = values.shape, self.convolution.kernel_size[0] - 1
        places = torch.arange(length, device=part.device) + gap * part
        spaced = values.new_zeros(batch, length + gap * (count - 1), width)
        spaced = spaced.scatter(1, places[..., None].expand_as(values), values)
        return take_rows(self._convolve(spaced), places)


class _Block(nn.Module):
    def __init__(self, channels: int, mixer: MambaMixer, dropout: float, drop_path: float) -> None:
        super().__init__()
        self.drop_path = drop_path
        self.norm, self.mixer, self.dropout = nn.LayerNorm(channels), mixer, nn.Dropout(dropout)

    def forward(self, x: Tensor, parts: tuple[Tensor, int] | None) -> Tensor:
        mixed = self.dropout(self.mixer(self.norm(x), parts))
        return x + drop_path(mixed, self.drop_path if self.training else 0.0)


class Mamba(nn.Module):
    """A stack of Mamba blocks, each ``x += mixer(LN(x))``, followed by a LayerNorm.

    The blocks are causal: a token sees only itself and the tokens before it.

    Args:
        channels: The token width C.
        depth: The number of blocks.
        hidden_channels: The width E within a mixer. The default is 2C.
        state_size: The number of values N in the state of each of those channels.
        kernel: The number of tokens that a mixer's convolution covers.
        step_rank: The rank of the map from a token to its step sizes. The default is C / 16,
            rounded up.
        dropout: The dropout rate after each mixer.
        drop_path_rate: The probability that a sequence skips a block during training. The last
            block is never skipped.
        checkpointing: Use gradient checkpointing, which saves memory but takes longer.

    Examples:
        >>> Mamba(32, depth=2)(torch.randn(2, 10, 32)).shape
        torch.Size([2, 10, 32])

    Paper:
        Gu and Dao, 2023. Mamba: Linear-Time Sequence Modeling with Selective State Spaces.
        https://arxiv.org/abs/2312.00752
    """

    def __init__(
        self,
        channels: int,
        depth: int,
        hidden_channels: int | None = None,
        state_size: int = 16,
        kernel: int = 4,
        step_rank: int | None = None,
        dropout: float = 0.0,
        drop_path_rate: float = 0.0,
        checkpointing: bool = False,
    ) -> None:
        super().__init__()
        if min(state_size, kernel) < 1 or not 0 <= drop_path_rate < 1:
            raise FourdetError(
                "Mamba's state_size and kernel must be at least 1, and its drop_path_rate at least "
                f'0 and below 1, got {state_size}, {kernel} and {drop_path_rate}.'
            )
        self.checkpointing = checkpointing
        hidden, rank = hidden_channels or 2 * channels, step_rank or math.ceil(channels / 16)
        self.blocks = nn.ModuleList()
        for number in range(1, depth + 1):
            mixer = MambaMixer(channels, hidden, state_size, kernel, rank)
            with torch.no_grad():  # The sum of the blocks' outputs then starts at a similar size.
                mixer.out.weight.div_(math.sqrt(depth))
            self.blocks.append(_Block(channels, mixer, dropout, drop_path_rate * (number < depth)))
        self.norm = nn.LayerNorm(channels)

    def forward(self, x: Tensor, parts: tuple[Tensor, int] | None = None) -> Tensor:
        """Run the blocks on ``[B, S, C]`` tokens.

        Args:
            x: The tokens.
            parts: Divides each sequence into parts that do not see each other. It holds the
                ``[B, S]`` part of each token, in ascending order from 0, and the number of parts.
        """
        for block in self.blocks:
            if self.checkpointing and torch.is_grad_enabled():
                x = checkpoint(block, x, parts, use_reentrant=False)
            else:
                x = block(x, parts)
        return self.norm(x)
