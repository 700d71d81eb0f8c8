"""Between the backbone and the heads."""

from .masked_decoder import MaskedDecoder
from .unet_decoder import UNetDecoder

__all__ = ['MaskedDecoder', 'UNetDecoder']
