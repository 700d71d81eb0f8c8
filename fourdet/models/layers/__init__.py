"""Layers that several model parts share."""

from .attention import Attention
from .mamba import Mamba
from .momentum import MomentumEncoder, NegativeQueue
from .point_conv import Point4DConv, PointUpConv
from .transformer import Transformer

__all__ = [
    'Attention',
    'Mamba',
    'MomentumEncoder',
    'NegativeQueue',
    'Point4DConv',
    'PointUpConv',
    'Transformer',
]
