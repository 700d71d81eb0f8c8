"""Between the backbone and the heads."""

from .masked_decoder import MaskedDecoder

__all__ = ['MaskedDecoder']
