"""Layers that several model parts share."""

from .attention import Attention
from .momentum import MomentumEncoder, NegativeQueue
from .point_conv import Point4DConv, PointUpConv
from .transformer import Transformer

__all__ = [
    'Attention',
    'MomentumEncoder',
    'NegativeQueue',
    'Point4DConv',
    'PointUpConv',
    'Transformer',
]
