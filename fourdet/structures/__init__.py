"""The containers that model parts pass to each other."""

from fourdet.labels import IGNORE_LABEL

from .clip import Clip, ClipSample
from .pretext import Decoded, PretextBatch
from .tokens import Level, Tokens, Tubes

__all__ = [
    'IGNORE_LABEL',
    'Clip',
    'ClipSample',
    'Decoded',
    'Level',
    'PretextBatch',
    'Tokens',
    'Tubes',
]
