"""Any backbone, with attention that stays local."""

import math

import torch
from mmengine.model import BaseModule
from torch import Tensor, nn

from fourdet.errors import FourdetError
from fourdet.ops import curve_order
from fourdet.registry import BACKBONES, build_part
from fourdet.structures import Tokens
from fourdet.structures.tokens import take_rows


@BACKBONES.register_module()
class WindowedBackbone(BaseModule):
    """Runs a backbone on windows of nearby tokens, so that its cost is linear in their number.

    A window is a run of tokens, of all frames, along a Z-order curve. Positions count from the
    window's middle, so that a tile gives the same wherever it lies. A class token joins every
    window, and goes on as the mean of its copies.

    Args:
        channels: The width C of the tokens. The model passes it in.
        backbone: The config of the backbone within a window. It must keep its tokens' order.
        window: The most tokens of a window.
        rounds: So many such backbones follow each other, on windows with different borders.
        length: The length by which positions are divided: about a window's radius.
        cell: See :func:`fourdet.ops.curve_order`. A ``ScanEmbedder`` passes in its own.
        temporal_scaling: A ``GATSEmbedder``'s setting, which is passed on.
        init_cfg: As in MMEngine's ``BaseModule``.

    Example:
        >>> blocks = dict(depth=1, num_heads=2, head_channels=8, mlp_channels=32)
        >>> inner = dict(type='P4Transformer', **blocks)
        >>> tokens = Tokens.from_grid(torch.randn(2, 1, 500, 16), torch.rand(2, 1, 500, 3))
        >>> WindowedBackbone(16, inner, window=64)(tokens).features.shape
        torch.Size([2, 500, 16])

    Paper:
        Wu et al., 2024. Point Transformer V3: Simpler, Faster, Stronger.
        https://arxiv.org/abs/2312.10035
    """

    def __init__(
        self,
        channels: int,
        backbone: dict,
        window: int = 128,
        rounds: int = 2,
        length: float = 5.0,
        cell: float = 0.02,
        temporal_scaling: bool = True,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        if min(window, rounds, length, cell) <= 0:
            raise FourdetError("The backbone's window, rounds, length and cell must be above 0.")
        self.window, self.length, self.cell = window, length, cell
        offered = {'channels': channels, 'temporal_scaling': temporal_scaling}
        self.rounds = nn.ModuleList(
            build_part(BACKBONES, backbone, **offered) for _ in range(rounds)
        )
        self.positions = nn.ModuleList(nn.Linear(4, channels, bias=False) for _ in range(rounds))
        if getattr(self.rounds[0], 'two_levels', False):
            raise FourdetError('A backbone with a coarse level needs whole frames, not windows.')

    def forward(self, tokens: Tokens) -> Tokens:
        batch, count = tokens.index.shape
        windows = math.ceil(count / self.window)
        size = math.ceil(count / windows)
        # The last window takes a few tokens of the one before, to be as large.
        slots = torch.arange(windows * size, device=tokens.index.device)
        spare = windows * size - count
        along = torch.where(slots < (windows - 1) * size, slots, slots - spare)
        back = torch.where(slots < (windows - 1) * size, slots, slots + spare)[:count]
        for curve, (backbone, position) in enumerate(zip(self.rounds, self.positions, strict=True)):
            order = curve_order(tokens.xyz, self.cell, curve)
            local = self._in_windows(tokens, order[:, along], size)
            with torch.autocast(local.xyz.device.type, enabled=False):
                places = position(local.xyzt)
            if tokens.class_token is not None:
                local = local.replace(class_token=tokens.class_token.repeat_interleave(windows, 0))
            local = backbone(local.replace(features=local.features + places))
            if local.class_token is not None:
                copies = local.class_token.unflatten(0, (batch, windows))
                tokens = tokens.replace(class_token=copies.mean(dim=1))
            places_of = torch.zeros_like(order).scatter(1, order, back.expand(batch, -1))
            mixed = local.features.reshape(batch, windows * size, -1)
            tokens = tokens.replace(features=take_rows(mixed, places_of))
        return tokens

    def _in_windows(self, tokens: Tokens, positions: Tensor, size: int) -> Tokens:
        """The tokens at ``[B, windows · size]`` positions, with each window as a clip."""
        taken = tokens.replace(tubes=None).select(positions)

        def split(values: Tensor) -> Tensor:
            return values.unflatten(1, (-1, size)).flatten(0, 1)

        xyz = split(taken.xyz)
        return Tokens(
            split(taken.features),
            (xyz - xyz.mean(dim=1, keepdim=True)) / self.length,
            split(taken.time),
            split(taken.index),
            tokens.grid,
            keys=None if taken.keys is None else split(taken.keys),
        )
