"""From tokens to the same tokens, in the same order. A backbone never assumes a full grid."""

from .p4transformer import P4Transformer

__all__ = ['P4Transformer']
