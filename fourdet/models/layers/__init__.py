"""Building blocks that several parts share."""

from .momentum import MomentumEncoder
from .point_conv import Point4DConv, PointUpConv
from .queue import NegativeQueue
from .transformer import Attention, Transformer

__all__ = [
    'Attention',
    'MomentumEncoder',
    'NegativeQueue',
    'Point4DConv',
    'PointUpConv',
    'Transformer',
]
