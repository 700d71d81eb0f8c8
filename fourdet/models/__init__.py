"""Model parts, and the thin task models that wire them together."""

from . import backbones, embedders, heads, layers, losses, necks
from .base import ClipModel
from .classifier import Classifier
from .pretrainer import MaskedPretrainer

__all__ = [
    'Classifier',
    'ClipModel',
    'MaskedPretrainer',
    'backbones',
    'embedders',
    'heads',
    'layers',
    'losses',
    'necks',
]
