"""Use a model from Python."""

from .convert import convert_checkpoint
from .load import init_model

__all__ = ['convert_checkpoint', 'init_model']
