"""Chooses which implementation of the operators runs.

A backend is a namespace with one function for each operator, such as ``reference`` (plain PyTorch)
or ``library`` (the registered kernels, which are the default).
"""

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
    """The backend that this thread uses."""

    def __init__(self) -> None:
        self.backend: ModuleType = library


class _DirectCalls:
    """The backend for inference, which calls the CPU kernels without PyTorch's dispatcher.

    The first call of a registered operator imports PyTorch's compiler, and that takes longer than
    running the model on a short video.
    """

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
    """Within this context, run every operator in plain PyTorch instead of with a kernel.

    Use it to check a kernel's result or to trace a model. It works on any device, and affects only
    the current thread.
    """
    with use_backend(reference):
        yield


@contextmanager
def use_backend(module: ModuleType) -> Iterator[None]:
    """Within this context, run every operator with the function of the same name in ``module``."""
    previous, _selected.backend = _selected.backend, module
    try:
        yield
    finally:
        _selected.backend = previous


def backend(*differentiable: Tensor) -> Any:
    """Return the backend that an operator should use now.

    Args:
        *differentiable: Inputs for which only the reference implementation computes a gradient. If
            one of them needs a gradient, as for a saliency map, the reference is returned.
    """
    needs_graph = torch.is_grad_enabled() and any(x.requires_grad for x in differentiable)
    if needs_graph:
        return reference
    is_predicting = not torch.compiler.is_compiling() and torch.is_inference_mode_enabled()
    return _direct_calls if is_predicting and _selected.backend is library else _selected.backend
