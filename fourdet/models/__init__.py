"""Model parts, and the task models that connect them.

Every model runs a clip through an embedder, a backbone, an optional neck and one or more heads. The
parts pass ``Tokens`` to each other, so they can be combined freely in a config.
``fourdet.structures`` explains the letters that are used for tensor shapes.
"""

from . import backbones, embedders, heads, layers, losses, masks, necks
from .base import ClipModel
from .classifier import Classifier
from .pretrainer import MaskedPretrainer
from .segmenters import ActionSegmenter, SemanticSegmenter
from .supervised import SupervisedModel

__all__ = [
    'ActionSegmenter',
    'Classifier',
    'ClipModel',
    'MaskedPretrainer',
    'SemanticSegmenter',
    'SupervisedModel',
    'backbones',
    'embedders',
    'heads',
    'layers',
    'losses',
    'masks',
    'necks',
]
