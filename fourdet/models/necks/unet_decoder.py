"""The way up of P4Transformer's segmentation U-Net."""

from collections.abc import Sequence

from mmengine.model import BaseModule
from torch import nn

from fourdet.errors import FourdetError
from fourdet.registry import NECKS
from fourdet.structures import Level, Tokens

from ..layers import PointUpConv


@NECKS.register_module()
class UNetDecoder(BaseModule):
    """From the tokens up through their ``finer`` levels, to a token for each point of the clip.

    Args:
        widths: For each step up, the widths of its layers.
        skip_channels: The finer levels' widths, finest first. A ``UNetEmbedder`` hands them on.
    """

    def __init__(
        self,
        in_channels: int,
        widths: Sequence[Sequence[int]],
        skip_channels: Sequence[int] = (),
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        if len(widths) != len(skip_channels):
            raise FourdetError(
                f'model.neck.widths has {len(widths)} steps up, and model.embedder has '
                f'{len(skip_channels)} U-Net stages. Make them agree.'
            )
        *inputs, self.channels = [in_channels, *(step[-1] for step in widths)]
        self.steps = nn.ModuleList(map(PointUpConv, inputs, reversed(skip_channels), widths))

    def forward(self, tokens: Tokens) -> Tokens:
        features = tokens.with_coarse_added()  # Or a backbone's upper level would go unused.
        level = Level(tokens.xyz.unflatten(1, tokens.grid), features.unflatten(1, tokens.grid))
        for step, finer in zip(self.steps, reversed(tokens.finer), strict=True):
            level = step(level, finer)
        assert level.features is not None
        return Tokens.from_grid(level.features, level.xyz)
