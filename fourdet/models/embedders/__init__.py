"""From a clip to tokens. An embedder owns the geometry: anchors, tubes and position."""

from .point4d import Point4DEmbedder

__all__ = ['Point4DEmbedder']
