"""A training step that takes its batch in parts, for batches that would not fit in memory.

MMEngine's ``accumulative_counts`` turns each part into an iteration, which changes schedules,
logs and checkpoints. Here the iteration stays the recipe's, on any machine.
"""

from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from fourdet.models.layers import NegativeQueue

if TYPE_CHECKING:
    from .runner import Runner


def train_step_in_parts(
    runner: 'Runner', parts: int, batch: dict[str, Any], optim_wrapper: Any
) -> dict[str, Tensor]:
    """MMEngine's ``train_step``, with the gradient summed over so many parts of the batch.

    Hooks that define ``after_train_part(runner, share, loss)`` hear of each part but the last.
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
                optim_wrapper._inner_count -= 1  # It counts iterations, and this was only a part.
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
