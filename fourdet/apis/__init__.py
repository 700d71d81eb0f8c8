"""Use a model from Python."""

from .convert import convert_checkpoint
from .load import init_model
from .robustness import measure_robustness

__all__ = ['convert_checkpoint', 'init_model', 'measure_robustness']
