"""Embedders, which turn a clip into tokens.

An embedder handles all of the geometry: it chooses the anchors, builds their tubes and encodes
their positions.
"""

from .base import Embedder
from .gats import GATSEmbedder
from .point4d import Point4DEmbedder
from .scan import ScanEmbedder
from .unet import UNetEmbedder

__all__ = ['Embedder', 'GATSEmbedder', 'Point4DEmbedder', 'ScanEmbedder', 'UNetEmbedder']
