"""From a clip to tokens. An embedder owns the geometry: anchors, tubes and position."""

from .gats import GATSEmbedder
from .point4d import Point4DEmbedder
from .unet import UNetEmbedder

__all__ = ['GATSEmbedder', 'Point4DEmbedder', 'UNetEmbedder']
