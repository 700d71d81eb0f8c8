"""Necks, the optional parts between the backbone and the heads."""

from .masked_decoder import MaskedDecoder
from .temporal_conv import TemporalConvNeck
from .unet_decoder import UNetDecoder

__all__ = ['MaskedDecoder', 'TemporalConvNeck', 'UNetDecoder']
