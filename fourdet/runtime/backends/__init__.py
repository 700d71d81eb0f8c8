"""Back ends, which run a model on a batch of clips."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fourdet.errors import FourdetError
from fourdet.spec.model import import_plugins

from .base import Backend, Batch

__all__ = ['Backend', 'Batch', 'open_backend']


def open_backend(path: str | Path, device: Any = 'cpu', imports: Sequence[str] = ()) -> Backend:
    """Load a ``.onnx`` file with ONNX Runtime, and anything else with PyTorch."""
    import_plugins(imports)
    if Path(path).suffix.lower() == '.onnx':
        from .onnx import OnnxBackend

        return OnnxBackend(path, str(device))
    try:
        from .torch import TorchBackend
    except ImportError as error:
        raise FourdetError(
            f'{path} is not a .onnx file, so loading it needs the full installation of fourdet '
            f'({error}). Run `fourdet export` on a machine that has it, and copy the result here.'
        ) from error
    return TorchBackend(path, device)
