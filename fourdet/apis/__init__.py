"""Use a model from Python."""

from .convert import convert_checkpoint
from .few_shot import measure_few_shot
from .load import init_model
from .robustness import measure_robustness

__all__ = ['convert_checkpoint', 'init_model', 'measure_few_shot', 'measure_robustness']
