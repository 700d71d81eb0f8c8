"""Measures the memory of a training step, and reduces it by recomputing or splitting the batch.

MMEngine's ``accumulative_counts`` would count each part of a batch as an iteration, which changes
schedules, logs and checkpoints. Here a split batch stays one iteration, so a recipe behaves the
same on every machine.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
from mmengine.hooks import Hook
from mmengine.model import BaseModel
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.utils.checkpoint import checkpoint

from fourdet.errors import FourdetError
from fourdet.models.layers import NegativeQueue

if TYPE_CHECKING:
    from .runner import Runner

# With fewer values in a channel, BatchNorm's statistics are so noisy that training fails.
_LEAST_NORM_VALUES = 32


@contextmanager
def saved_for_backward(model: nn.Module) -> Iterator[dict[int, int]]:
    """Collect the size in bytes of each storage that autograd saves, except the model's weights."""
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
            # A container's own forward is never called, so checkpoint its entries instead.
            is_container = isinstance(named, nn.ModuleList | nn.ModuleDict)
            for module in named.children() if is_container else [named]:
                module.forward = partial(_checkpointed_forward, module)


def _checkpointed_forward(module: nn.Module, *args: Any, **kwargs: Any) -> Any:
    def forward(_: Any) -> Any:
        return type(module).forward(module, *args, **kwargs)

    # torch restores a device's random state only if one of the arguments is a tensor on it.
    on_device = next(module.parameters(), args)
    options: dict[str, Any] = {}
    if not torch.compiler.is_compiling():  # Keep BatchNorm from counting the batch twice.
        options['context_fn'] = lambda: (nullcontext(), keeping_buffers(module))
    return checkpoint(forward, on_device, use_reentrant=False, **options)


@contextmanager
def batch_norm_sizes(model: nn.Module) -> Iterator[list[int]]:
    """Collect how many values of a channel each BatchNorm computes its statistics from."""
    sizes: list[int] = []

    def record(_: nn.Module, inputs: tuple[Tensor]) -> None:
        sizes.append(inputs[0].numel() // inputs[0].shape[1])

    with ExitStack() as hooks:
        for module in model.modules():
            if isinstance(module, _BatchNorm) and module.training:
                hooks.enter_context(module.register_forward_pre_hook(record))
        yield sizes


def most_parts(model: nn.Module, batch_size: int, norm_values_a_clip: float) -> int:
    """Return the most parts that a batch can be split into without changing what is learned."""
    compares_clips = any(
        getattr(module, 'needs_views', False) or getattr(module, 'compares_clips', False)
        for module in model.modules()
    )
    has_own_step = getattr(type(model), 'train_step', None) is not BaseModel.train_step
    if compares_clips or has_own_step:
        return 1
    return max(1, batch_size // max(1, math.ceil(_LEAST_NORM_VALUES / norm_values_a_clip)))


def train_step_in_parts(
    runner: 'Runner', parts: int, batch: dict[str, Any], optim_wrapper: Any
) -> dict[str, Tensor]:
    """Do MMEngine's ``train_step``, but accumulate the gradient over parts of the batch.

    After each part except the last, it calls ``after_train_part(runner, share, loss)`` on the hooks
    that define that method.
    """
    model, bare, clips = runner.model, runner.bare_model, len(batch['points'])
    queues = [module for module in bare.modules() if isinstance(module, NegativeQueue)]
    keys: list[list[Tensor]] = [[] for _ in queues]
    logged: dict[str, Any] = {}
    for rows in torch.arange(clips).tensor_split(min(parts, clips)):
        start, stop = int(rows[0]), int(rows[-1]) + 1
        share, is_last = len(rows) / clips, stop == clips
        # Ranks exchange gradients only once, after the last part.
        with model.no_sync() if hasattr(model, 'no_sync') and not is_last else nullcontext():
            with optim_wrapper.optim_context(model):
                part = bare.data_preprocessor(_rows_of(batch, slice(start, stop)), True)
                losses = model._run_forward(part, mode='loss')
            loss, values = bare.parse_losses(losses)
            if is_last:
                optim_wrapper.update_params(share * loss)
            else:
                optim_wrapper.backward(optim_wrapper.scale_loss(share * loss))
                optim_wrapper._inner_count -= 1  # A part must not count as an iteration.
        for name, value in values.items():
            logged[name] = logged.get(name, 0) + share * value.detach()
        for queue, collected in zip(queues, keys, strict=True):
            collected += [] if queue.pending is None else [queue.pending]
        if not is_last:
            runner.call_hook('after_train_part', share=stop / clips, loss=loss.detach())
    for queue, collected in zip(queues, keys, strict=True):
        queue.pending = torch.cat(collected) if collected else None
    return logged


def _rows_of(batch: dict[str, Any], rows: slice) -> dict[str, Any]:
    return {
        key: [_rows_of(view, rows) for view in value] if key == 'other_views' else value[rows]
        for key, value in batch.items()
    }
