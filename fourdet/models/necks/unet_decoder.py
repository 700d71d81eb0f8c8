"""The decoder of P4Transformer's segmentation U-Net."""

from collections.abc import Sequence

from mmengine.model import BaseModule
from torch import nn

from fourdet.errors import FourdetError
from fourdet.registry import NECKS
from fourdet.structures import Level, Tokens

from ..layers import PointUpConv


@NECKS.register_module()
class UNetDecoder(BaseModule):
    """A U-Net decoder, which upsamples the tokens through their ``finer`` levels to every point.

    Use it with ``UNetEmbedder`` or ``ScanEmbedder``.

    Args:
        in_channels: The token width C. The model passes it in.
        widths: For each upsampling step, the widths of its layers. There is one step for each stage
            of the embedder.
        skip_channels: The widths of the finer levels, finest first. The embedder passes them in.
        init_cfg: How to initialise the weights, as in MMEngine's ``BaseModule``.
        cell: The cell size for a faster, approximate neighbour search. A ``ScanEmbedder`` passes it
            in.

    Examples:
        >>> decoder = UNetDecoder(32, widths=[[32], [16]], skip_channels=[0, 16])

    Paper:
        Fan, Yang and Kankanhalli, 2021. Point 4D Transformer Networks for Spatio-Temporal Modeling
        in Point Cloud Videos.
        https://openaccess.thecvf.com/content/CVPR2021/html/Fan_Point_4D_Transformer_Networks_for_Spatio-Temporal_Modeling_in_Point_Cloud_CVPR_2021_paper.html
    """

    def __init__(
        self,
        in_channels: int,
        widths: Sequence[Sequence[int]],
        skip_channels: Sequence[int] = (),
        init_cfg: dict | None = None,
        *,
        cell: float | None = None,
    ) -> None:
        super().__init__(init_cfg)
        if len(widths) != len(skip_channels):
            raise FourdetError(
                f'model.neck.widths has {len(widths)} entries, but model.embedder has '
                f'{len(skip_channels)} U-Net stages. Give one entry for each stage.'
            )
        *inputs, self.channels = [in_channels, *(step[-1] for step in widths)]
        sizes = zip(inputs, reversed(skip_channels), widths, strict=True)
        self.steps = nn.ModuleList(PointUpConv(*step, cell) for step in sizes)

    def forward(self, tokens: Tokens) -> Tokens:
        """Upsample a full grid of tokens to one token for each point of the anchor frames."""
        # Otherwise a backbone's coarse level would get no gradient.
        features = tokens.with_coarse_added()
        level = Level(tokens.xyz.unflatten(1, tokens.grid), features.unflatten(1, tokens.grid))
        for step, finer in zip(self.steps, reversed(tokens.finer), strict=True):
            level = step(level, finer)
        assert level.features is not None
        return Tokens.from_grid(level.features, level.xyz)
