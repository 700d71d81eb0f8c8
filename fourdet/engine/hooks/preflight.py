"""Fits a run's batch to the machine's memory, and estimates how long the run will take."""

import math
import time
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING

import torch
from mmengine.device import get_device
from mmengine.dist import all_reduce
from mmengine.hooks import Hook
from torch import Tensor

from fourdet.errors import FourdetError
from fourdet.models.layers import Mamba, Transformer
from fourdet.registry import HOOKS

from .. import machine
from ..memory import (
    batch_norm_sizes,
    keeping_buffers,
    most_parts,
    saved_for_backward,
    train_step_in_parts,
)
from ..optim.precision import leave_default_bf16

if TYPE_CHECKING:
    from ..runner import Runner

_TRIAL_CLIPS = 2  # BatchNorm needs two.
# A step's peak memory divided by what its forward pass saves. The excess is temporary gradients
# and the allocator's overhead.
_PEAK_OVER_SAVED = 1.4
# Each weight also needs a gradient and Adam's two moments.
_COPIES_OF_WEIGHTS = 3
_SHARE_OF_FREE = 0.8
# On a CPU, the data and other programs need memory too. Small parts are as fast there as large
# ones, so once a batch has to be split, each part gets only half of the share.
_CPU_SHARE_FOR_A_BATCH, _CPU_SHARE_FOR_A_PART = 0.2, 0.1


@HOOKS.register_module()
class PreflightHook(Hook):
    """Runs a trial step on a few clips, to estimate the run's memory and duration.

    If a batch would not fit in memory, it is split into parts whose gradients are accumulated. If
    it cannot be split far enough, the transformers also use gradient checkpointing.

    Args:
        parts: Split each batch into this many parts. By default, use as few as the memory allows.

    Example:
        >>> default_hooks = dict(preflight=dict(parts=1))  # Never split a batch.
    """

    priority = 'VERY_LOW'

    def __init__(self, parts: int | None = None) -> None:
        if parts is not None and not (isinstance(parts, int) and parts > 0):
            raise FourdetError(f'default_hooks.preflight.parts must be 1 or more, got {parts!r}.')
        self._wanted_parts = parts
        self.parts, self.recomputes, self.expected_seconds = 1, False, 0.0

    def before_train(self, runner: 'Runner') -> None:
        batch_size = runner.train_dataloader.batch_size
        clips = min(_TRIAL_CLIPS, batch_size)
        runner.bare_model.train()
        with batch_norm_sizes(runner.bare_model) as sizes:
            saved = self._first_step(runner, clips)
        self._most_parts = most_parts(
            runner.bare_model, batch_size, min(sizes, default=2**30) / clips
        )
        self.parts, fits = self._count_parts(runner, self._bytes_a_clip(runner, clips, saved))
        if not fits and (stacks := [s for s in _stacks(runner) if not s.checkpointing]):
            for stack in stacks:
                stack.checkpointing = True
            self.recomputes, (_, saved) = True, self._try_step(runner, clips)
            self.parts, fits = self._count_parts(runner, self._bytes_a_clip(runner, clips, saved))
        if not fits:
            raise FourdetError(
                f'{math.ceil(batch_size / self.parts)} clips do not fit in the '
                f'{machine.memory()[0] / 1e9:.1f} GB of free memory. Lower '
                'train_dataloader.batch_size, use fewer points or frames, or use a -tiny recipe.'
            )
        if self.parts > 1:
            runner.model.train_step = partial(train_step_in_parts, runner, self.parts)

        seconds, _ = self._try_step(runner, clips)
        if seconds * batch_size / clips < 3 or get_device() != 'cpu':
            # Fixed overheads would dominate the time of a smaller trial.
            clips = math.ceil(batch_size / self.parts)
            seconds = min(self._try_step(runner, clips)[0] for _ in range(3))
        seconds *= batch_size / clips
        self.expected_seconds = seconds * (runner.max_iters - runner.iter)
        runner.logger.info(f'An iteration takes about {seconds:.2f} s, in {self.parts} part(s).')

    def after_train(self, runner: 'Runner') -> None:
        if self.parts > 1:
            del runner.model.train_step

    def _first_step(self, runner: 'Runner', clips: int) -> int:
        """Compile the kernels, and find out whether a plugin's part can compute in bf16."""
        try:
            return self._try_step(runner, clips)[1]
        except (RuntimeError, TypeError) as error:
            if 'bfloat16' not in str(error).lower() or not leave_default_bf16(runner):
                raise
            runner.logger.warning(f'The model fails in bf16, so it trains in float32: {error}')
            return self._try_step(runner, clips)[1]

    def _count_parts(self, runner: 'Runner', per_clip: float) -> tuple[int, bool]:
        """Return the number of parts to split a batch into, and whether one part then fits."""
        batch_size = runner.train_dataloader.batch_size
        fixed = _COPIES_OF_WEIGHTS * sum(weight.nbytes for weight in _trainable(runner.model))
        free, total = machine.memory()
        for_a_batch = for_a_part = _SHARE_OF_FREE * free
        if get_device() == 'cpu':
            for_a_batch = min(for_a_batch, _CPU_SHARE_FOR_A_BATCH * total)
            for_a_part = min(for_a_part, _CPU_SHARE_FOR_A_PART * total)
        parts = self._wanted_parts or 1
        if self._wanted_parts is None and fixed + per_clip * batch_size > for_a_batch:
            parts = math.ceil(batch_size / max(1, int((for_a_part - fixed) / per_clip)))
        if (self._wanted_parts or 0) > self._most_parts:
            runner.logger.warning(
                f'default_hooks.preflight.parts is lowered to {self._most_parts}, because smaller '
                'parts would change what this model learns.'
            )
        parts = _largest_of_ranks(min(parts, self._most_parts))
        needed = fixed + per_clip * math.ceil(batch_size / parts)
        runner.logger.info(
            f'A step needs about {needed / 1e9:.1f} GB, of {free / 1e9:.1f} GB free.'
        )
        return parts, not _largest_of_ranks(needed > free)

    def _bytes_a_clip(self, runner: 'Runner', clips: int, saved: int) -> float:
        """Estimate a clip's peak memory, including the block that checkpointing recomputes."""
        recomputed = 0.0
        if stacks := [stack for stack in _stacks(runner) if stack.checkpointing]:
            for stack in stacks:
                stack.checkpointing = False
            _, whole = self._try_step(runner, clips)
            for stack in stacks:
                stack.checkpointing = True
            recomputed = (whole - saved) / min(len(stack.blocks) for stack in stacks)
        return _PEAK_OVER_SAVED * (saved + recomputed) / clips

    @staticmethod
    def _try_step(runner: 'Runner', clips: int) -> tuple[float, int]:
        """Run a step that changes no state. Return its seconds and the bytes saved for backward."""
        model, loader = runner.bare_model, runner.train_dataloader
        start = time.perf_counter()
        dataset = loader.dataset
        batch = loader.collate_fn([dataset[index % len(dataset)] for index in range(clips)])
        loading = time.perf_counter() - start
        model.train()
        # Run the trial eagerly, to avoid compiling the model for its batch size too.
        compiled = runner.cfg.get('compile') not in (None, False)
        eager = torch.compiler.set_stance('force_eager') if compiled else nullcontext()
        with (
            keeping_buffers(model),
            saved_for_backward(model) as saved,
            eager,
            runner.optim_wrapper.optim_context(model),
        ):
            loss, _ = model.parse_losses(model(**model.data_preprocessor(batch, True), mode='loss'))
        torch.autograd.grad(loss, _trainable(model), allow_unused=True)
        loss.item()  # Waits for a GPU to finish.
        computing = time.perf_counter() - start - loading
        workers = loader.num_workers
        seconds = max(computing, loading / workers) if workers else computing + loading
        return seconds, sum(saved.values())


def _stacks(runner: 'Runner') -> list[Transformer | Mamba]:
    return [m for m in runner.model.modules() if isinstance(m, Transformer | Mamba) and m.blocks]


def _largest_of_ranks(value: int) -> int:
    agreed = torch.tensor(int(value))
    all_reduce(agreed, 'max')
    return int(agreed)


def _trainable(model: torch.nn.Module) -> list[Tensor]:
    return [weight for weight in model.parameters() if weight.requires_grad]
