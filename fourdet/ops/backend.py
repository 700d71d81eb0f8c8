"""Chooses between the reference operators and the kernels."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import ModuleType

from torch import Tensor

from . import cpu, reference

_reference_only = ContextVar('reference_only', default=False)


@contextmanager
def use_reference() -> Iterator[None]:
    """Run the plain PyTorch form of every operator, also on a CPU."""
    previous = _reference_only.set(True)
    try:
        yield
    finally:
        _reference_only.reset(previous)


def backend_for(tensor: Tensor) -> ModuleType:
    """The module that computes on this tensor. All backends have the same functions."""
    return cpu if tensor.device.type == 'cpu' and not _reference_only.get() else reference
