"""Building blocks that several parts share."""

from .momentum import MomentumEncoder
from .queue import NegativeQueue
from .transformer import Attention, Transformer

__all__ = ['Attention', 'MomentumEncoder', 'NegativeQueue', 'Transformer']
