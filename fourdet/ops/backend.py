"""Chooses between the reference operators and the registered kernels."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

import torch
from torch import Tensor

from . import library, reference


class _Choice(threading.local):  # torch.compile cannot trace a ContextVar.
    def __init__(self) -> None:
        self.reference_only = False


_choice = _Choice()


@contextmanager
def use_reference() -> Iterator[None]:
    """Run the plain PyTorch form of every operator, on any device."""
    previous, _choice.reference_only = _choice.reference_only, True
    try:
        yield
    finally:
        _choice.reference_only = previous


def backend(*differentiable: Tensor) -> ModuleType:
    """The module to compute with. All backends have the same functions.

    Args:
        differentiable: Inputs that only the reference passes a gradient to, as saliency maps need.
    """
    needs_graph = torch.is_grad_enabled() and any(x.requires_grad for x in differentiable)
    return reference if needs_graph or _choice.reference_only else library
