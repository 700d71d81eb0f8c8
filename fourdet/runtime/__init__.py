"""The one route from frames to an answer. An ONNX file needs no torch, MMEngine or Numba."""

from fourdet.spec.model import ModelSpec

from .inferencer import Inferencer
from .predictor import Predictor
from .stream import StreamingRecognizer
from .tasks import Task

__all__ = ['Inferencer', 'ModelSpec', 'Predictor', 'StreamingRecognizer', 'Task']
