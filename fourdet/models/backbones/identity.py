"""The backbone of models whose embedder does all of the encoding."""

from mmengine.model import BaseModule

from fourdet.registry import BACKBONES
from fourdet.structures import Tokens


@BACKBONES.register_module()
class IdentityBackbone(BaseModule):
    """A backbone that returns its tokens unchanged.

    PSTNet and Motion PointNet use it. All of their layers sample and group points, so they belong
    to the embedder.

    Examples:
        >>> tokens = Tokens.from_grid(torch.randn(2, 4, 8, 32), torch.rand(2, 4, 8, 3))
        >>> IdentityBackbone()(tokens) is tokens
        True
    """

    def forward(self, tokens: Tokens) -> Tokens:
        """Return the tokens."""
        return tokens
