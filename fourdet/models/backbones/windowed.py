"""A wrapper that restricts any backbone's attention to local windows."""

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
    """Runs another backbone on windows of nearby tokens, so that the cost is linear in S.

    The tokens of all frames are sorted along a Z-order curve and cut into windows. Positions are
    measured from the centre of each window, so the wrapped backbone does not see where in the scene
    the window lies. A class token is copied into every window, and the copies are averaged
    afterwards.

    Args:
        channels: The token width C. The model passes it in.
        backbone: The config of the backbone to run on each window. It must keep the tokens in
            order.
        window: The maximum number of tokens in a window.
        rounds: The number of such backbones in sequence. Consecutive rounds use different window
            borders, so that information can cross them.
        length: Positions are divided by this length. Choose about the radius of a window.
        cell: The cell size of the curve, as in ``fourdet.ops.curve_order``. A ``ScanEmbedder``
            passes in its own.
        temporal_scaling: The setting of a ``GATSEmbedder``, which is passed on to the backbone.
        init_cfg: How to initialise the weights, as in MMEngine's ``BaseModule``.

    Examples:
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
            raise FourdetError(
                "WindowedBackbone's window, rounds, length and cell must be above 0, got "
                f'{window}, {rounds}, {length} and {cell}.'
            )
        self.window, self.length, self.cell = window, length, cell
        offered = {'channels': channels, 'temporal_scaling': temporal_scaling}
        self.rounds = nn.ModuleList(
            build_part(BACKBONES, backbone, **offered) for _ in range(rounds)
        )
        self.positions = nn.ModuleList(nn.Linear(4, channels, bias=False) for _ in range(rounds))
        if getattr(self.rounds[0], 'two_levels', False):
            raise FourdetError(
                f'WindowedBackbone cannot wrap {type(self.rounds[0]).__name__}, because its coarse '
                'level needs whole frames. Choose a single-level backbone.'
            )

    def forward(self, tokens: Tokens) -> Tokens:
        """Encode ``[B, S, C]`` tokens, keeping their shape and order."""
        batch, count = tokens.index.shape
        windows = math.ceil(count / self.window)
        size = math.ceil(count / windows)
        # The last window overlaps the one before it, so that all windows have the same size.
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
        """Select the tokens at ``[B, windows * size]`` positions, with one window in each row."""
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
