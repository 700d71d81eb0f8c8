"""Use a model from Python."""

from .convert import convert_checkpoint
from .export import export_onnx
from .few_shot import measure_few_shot
from .inferencer import Inferencer
from .load import init_model
from .robustness import measure_robustness
from .stream import StreamingRecognizer

__all__ = [
    'Inferencer',
    'StreamingRecognizer',
    'convert_checkpoint',
    'export_onnx',
    'init_model',
    'measure_few_shot',
    'measure_robustness',
]
