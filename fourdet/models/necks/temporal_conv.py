"""A neck that convolves over time."""

from collections.abc import Sequence

from mmengine.model import BaseModule
from torch import nn

from fourdet.registry import NECKS
from fourdet.structures import Tokens


@NECKS.register_module()
class TemporalConvNeck(BaseModule):
    """Pools each frame to one token, and mixes nearby frames with residual dilated convolutions.

    Attention has to learn from the data that nearby frames are related, whereas a convolution
    assumes it from the start.

    Args:
        in_channels: The token width C. The model passes it in.
        dilations: The dilation of each block. A frame sees as many anchor frames in each direction
            as the sum of the dilations.
        init_cfg: How to initialise the weights, as in MMEngine's ``BaseModule``.
        hidden_channels: The width inside a block. The default is C.
        norm: Start each block with a LayerNorm.

    Examples:
        >>> tokens = Tokens.from_grid(torch.randn(2, 4, 8, 32), torch.rand(2, 4, 8, 3))
        >>> TemporalConvNeck(32)(tokens).coarse.features.shape
        torch.Size([2, 4, 32])
    """

    def __init__(
        self,
        in_channels: int,
        dilations: Sequence[int] = (1, 2, 4),
        init_cfg: dict | None = None,
        hidden_channels: int | None = None,
        norm: bool = False,
    ) -> None:
        super().__init__(init_cfg)
        hidden = hidden_channels or in_channels
        self.norms = nn.ModuleList(
            nn.LayerNorm(in_channels) if norm else nn.Identity() for _ in dilations
        )
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.Conv1d(in_channels, hidden, 3, padding=dilation, dilation=dilation),
                nn.GELU(),
                nn.Conv1d(hidden, in_channels, 1),
            )
            for dilation in dilations
        )

    def forward(self, tokens: Tokens) -> Tokens:
        """Return the tokens with the ``[B, L, C]`` mixed frames as their ``coarse`` level."""
        frames = (tokens.coarse or tokens).coarsen(by_group=False)
        features = frames.features
        for norm, block in zip(self.norms, self.blocks, strict=True):
            features = features + block(norm(features).mT).mT
        return tokens.replace(coarse=frames.replace(features=features))
