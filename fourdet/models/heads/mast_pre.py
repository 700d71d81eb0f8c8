"""The motion task of MaST-Pre. Its reconstruction task is the same as ``GeometryHead``."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from fourdet.errors import FourdetError
from fourdet.registry import HEADS
from fourdet.structures import PretextBatch, Tubes

from .pretext import PretextHead


def octant_votes(tubes: Tubes) -> Tensor:
    """Count each tube's neighbours in the eight octants around its anchor, frame by frame.

    The counts are soft. Each real neighbour casts two votes: one is split between the two nearest
    quadrants of its own half (upper or lower), and one between the two halves of its own quadrant.
    Both splits are linear in the angle from the octants' centres.

    Returns:
        ``[B, S, W, 8]`` float32 votes. Octant ``4 * (z >= 0) + q`` covers the 90° of azimuth
            atan2(y, x) that start at q·90° - 180°.
    """
    x, y, z = tubes.offsets[..., :3].detach().unbind(-1)
    quarters = (torch.atan2(y, x) / (math.pi / 2) + 2)[..., None]
    quadrants = torch.arange(4, device=x.device)
    apart = (quarters - (quadrants + 0.5)).abs()
    near_quadrant = (1 - torch.minimum(apart, 4 - apart)).clamp(min=0)
    own_quadrant = quarters.long() % 4 == quadrants

    upper = (torch.atan2(z, torch.hypot(x, y)) / (math.pi / 2) + 0.5).clamp(0, 1)
    valid = tubes.valid[..., None]
    near_half = torch.stack([1 - upper, upper], dim=-1) * valid
    own_half = torch.stack([z < 0, z >= 0], dim=-1) & valid
    with torch.autocast(x.device.type, enabled=False):
        votes = own_half.float().mT @ near_quadrant + near_half.mT @ own_quadrant.float()
    return votes.flatten(-2)


@HEADS.register_module()
class CardinalityHead(PretextHead):
    """Predicts motion as the change in each octant's point count between a masked tube's frames.

    Args:
        in_channels: The width of the decoder's output. The model passes it in.
        tube_shape: The number of frames W and neighbours K of a tube. The model passes it in.
        query: The name of the decoder query whose output this head reads.
        **kwargs: The other arguments of ``PretextHead``.

    Examples:
        >>> head = CardinalityHead(32, tube_shape=(3, 32))

    Paper:
        Shen et al., 2023. Masked Spatio-Temporal Structure Prediction for Self-supervised Learning
        on Point Cloud Videos.
        https://arxiv.org/abs/2308.09245
    """

    default_loss = 'SmoothL1Loss'

    def __init__(
        self,
        in_channels: int,
        tube_shape: tuple[int, int] | None,
        query: str = 'geometry',
        **kwargs: Any,
    ) -> None:
        super().__init__(query=query, **kwargs)
        if tube_shape is None or tube_shape[0] < 2:
            raise FourdetError(
                'CardinalityHead needs tubes of several frames. Use an embedder that makes tubes, '
                'with model.embedder.temporal_kernel of at least 3.'
            )
        self.difference = nn.Linear(in_channels, (tube_shape[0] - 1) * 8)

    def forward(self, batch: PretextBatch) -> Tensor:
        """Return the loss between the predicted and the true changes."""
        assert batch.masked.tubes is not None and self.query is not None
        target = octant_votes(batch.masked.tubes).diff(dim=2).flatten(2)
        return self.loss(self.difference(batch.decoded.queries[self.query]), target)
