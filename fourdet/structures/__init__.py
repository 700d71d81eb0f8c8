"""The containers that model parts pass to each other."""

from .clip import Clip
from .pretext import Decoded, PretextBatch
from .sample import ClipSample
from .tokens import Tokens, Tubes

__all__ = ['Clip', 'ClipSample', 'Decoded', 'PretextBatch', 'Tokens', 'Tubes']
