"""Runs a trained model on recordings or on a live sensor.

With an ONNX file, nothing in this package needs torch, MMEngine or Numba.
"""

from fourdet.spec.model import ModelSpec

from .inferencer import Inferencer
from .predictor import Predictor
from .stream import StreamingRecognizer
from .tasks import Task

__all__ = ['Inferencer', 'ModelSpec', 'Predictor', 'StreamingRecognizer', 'Task']
