"""P4Transformer (Fan, Yang and Kankanhalli, 2021)."""

from typing import Any

from mmengine.model import BaseModule

from fourdet.registry import BACKBONES
from fourdet.structures import Tokens

from ..layers import Transformer
from ..layers.transformer import add_coarse_level


@BACKBONES.register_module()
class P4Transformer(BaseModule):
    """A transformer with self-attention over all tokens of a clip.

    Args:
        channels: The token width C. The model passes it in.
        per_frame: Max-pool each frame to one token and attend over those instead, as the authors'
            action segmentation code does. The result becomes the ``coarse`` level, and the input
            tokens keep their features.
        init_cfg: How to initialise the weights, as in MMEngine's ``BaseModule``.
        **transformer: The arguments of ``Transformer``, such as ``depth`` and ``num_heads``.

    Examples:
        >>> backbone = P4Transformer(32, depth=2, num_heads=2, head_channels=16, mlp_channels=64)

    Paper:
        Fan, Yang and Kankanhalli, 2021. Point 4D Transformer Networks for Spatio-Temporal Modeling
        in Point Cloud Videos.
        https://openaccess.thecvf.com/content/CVPR2021/html/Fan_Point_4D_Transformer_Networks_for_Spatio-Temporal_Modeling_in_Point_Cloud_CVPR_2021_paper.html
    """

    forwards_to = Transformer

    def __init__(
        self,
        channels: int,
        per_frame: bool = False,
        init_cfg: dict | None = None,
        **transformer: Any,
    ) -> None:
        super().__init__(init_cfg)
        self.two_levels = per_frame
        self.transformer = Transformer(channels, **transformer)

    def forward(self, tokens: Tokens) -> Tokens:
        """Encode ``[B, S, C]`` tokens, keeping their shape."""
        if self.two_levels:
            return add_coarse_level(tokens, self.transformer, by_group=False)
        return tokens.with_sequence(self.transformer(tokens.sequence))
