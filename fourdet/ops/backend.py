"""Chooses between the reference operators and the registered kernels."""

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from . import cpu, library, reference
from .contracts import guarded


class _SelectedBackend(threading.local):  # torch.compile cannot trace a ContextVar.
    def __init__(self) -> None:
        self.backend: ModuleType = library


class _DirectCalls:
    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith('_'):
            raise AttributeError(name)
        return _direct_call(name)


@functools.cache
def _direct_call(name: str) -> Callable[..., Any]:
    operator, kernel = getattr(library, name), guarded(name, getattr(cpu, name))

    def call(first: Tensor, *others: Any) -> Any:
        return (kernel if type(first) is Tensor and first.is_cpu else operator)(first, *others)

    return call


_selected, _direct_calls = _SelectedBackend(), _DirectCalls()


@contextmanager
def use_reference() -> Iterator[None]:
    """Run the plain PyTorch form of every operator, on any device."""
    with use_backend(reference):
        yield


@contextmanager
def use_backend(module: ModuleType) -> Iterator[None]:
    """Run this module's form of every operator."""
    previous, _selected.backend = _selected.backend, module
    try:
        yield
    finally:
        _selected.backend = previous


def backend(*differentiable: Tensor) -> Any:
    """The module to compute with. All backends have the same functions.

    Args:
        differentiable: Inputs that only the reference passes a gradient to, as saliency maps need.
    """
    needs_graph = torch.is_grad_enabled() and any(x.requires_grad for x in differentiable)
    if needs_graph:
        return reference
    is_predicting = not torch.compiler.is_compiling() and torch.is_inference_mode_enabled()
    return _direct_calls if is_predicting and _selected.backend is library else _selected.backend
