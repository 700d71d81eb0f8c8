"""Measures the memory that a step keeps for its backward pass, and reduces it by recomputing."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
from mmengine.hooks import Hook
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from fourdet.errors import FourdetError

if TYPE_CHECKING:
    from .runner import Runner


@contextmanager
def saved_for_backward(model: nn.Module) -> Iterator[dict[int, int]]:
    """Collect the bytes of each storage that autograd saves, but not of the model's own."""
    saved: dict[int, int] = {}

    def record(tensor: Tensor) -> Tensor:
        saved[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(record, lambda tensor: tensor):
        yield saved
    for tensor in model.state_dict().values():
        saved.pop(tensor.untyped_storage().data_ptr(), None)


@contextmanager
def keeping_buffers(module: nn.Module) -> Iterator[None]:
    """Undo what a forward pass does to a module's buffers, such as BatchNorm's statistics."""
    before = [(buffer, buffer.clone()) for buffer in module.buffers()]
    try:
        yield
    finally:
        for buffer, value in before:
            buffer.data.copy_(value)  # Through .data, so that autograd sees no change.


class ActivationCheckpointingHook(Hook):
    """Replaces MMEngine's re-entrant checkpoints, which pass no gradient through ``Tokens``.

    The Runner adds this hook for the modules that a config's ``activation_checkpointing`` names.
    """

    priority = 'HIGHEST'

    def __init__(self, names: str | Sequence[str]) -> None:
        self.names = [names] if isinstance(names, str) else names

    def before_run(self, runner: 'Runner') -> None:
        try:
            self._modules = [runner.bare_model.get_submodule(name) for name in self.names]
        except AttributeError as error:
            raise FourdetError(f'activation_checkpointing={self.names}: {error}.') from error

    def before_train(self, runner: 'Runner') -> None:
        for named in self._modules:
            is_container = isinstance(named, nn.ModuleList | nn.ModuleDict)  # Nothing calls those.
            for module in named.children() if is_container else [named]:
                module.forward = partial(_checkpointed_forward, module)


def _checkpointed_forward(module: nn.Module, *args: Any, **kwargs: Any) -> Any:
    def forward(_: Any) -> Any:
        return type(module).forward(module, *args, **kwargs)

    # torch replays the random numbers of only those devices on which it is handed a tensor.
    on_device = next(module.parameters(), args)
    options: dict[str, Any] = {}
    if not torch.compiler.is_compiling():  # BatchNorm would count the batch twice.
        options['context_fn'] = lambda: (nullcontext(), keeping_buffers(module))
    return checkpoint(forward, on_device, use_reentrant=False, **options)
