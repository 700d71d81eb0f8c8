"""What runs a model on a batch of clips."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fourdet.errors import FourdetError
from fourdet.spec.model import import_plugins

from .base import Backend, Batch

__all__ = ['Backend', 'Batch', 'open_backend']


def open_backend(path: str | Path, device: Any = 'cpu', imports: Sequence[str] = ()) -> Backend:
    """ONNX Runtime for a ``.onnx`` file, and PyTorch for a checkpoint."""
    import_plugins(imports)
    if Path(path).suffix.lower() == '.onnx':
        from .onnx import OnnxBackend

        return OnnxBackend(path, str(device))
    try:
        from .torch import TorchBackend
    except ImportError as error:
        raise FourdetError(
            f'{path} is taken for a checkpoint, which needs the full installation ({error}). '
            'Run `fourdet export` on it there, and use the .onnx file here.'
        ) from error
    return TorchBackend(path, device)
