"""Admits each Triton kernel only once it has matched the reference on this GPU."""

import functools
import importlib
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import reference


def _tubes_trial(x: Tensor) -> tuple:
    frames = torch.tensor([[[0, 1, 1]]])
    return x[None, ..., :5], x[None, :1, :9, 1:4], frames, frames / 2, 0.8, 6, True


TRIALS: dict[str, Callable[[Tensor], tuple]] = {
    'farthest_point_sample': lambda x: (x[..., :3], 20),
    'nearest_point': lambda x: (x[..., :3], x[:, :9, 3:]),
    'nearest_points': lambda x: (x[:, :40, :3], x[:, :35, 3:], 3),
    'ball_query': lambda x: (x[..., :3], x[:, :9, 3:], 0.8, 6, False),
    'build_tubes': _tubes_trial,
    'tube_max': lambda x: (x[:, :9, :4], x[0, :70, 2:]),
    'tube_max_weight_grad': lambda x: (x[:, :70, 5], x[:, :9, :4], (x[:, :70, 0] > 0).short()),
}
"""For each operator with a kernel, its trial's arguments, made from ``[2, 300, 6]`` numbers."""


@functools.cache
def checked(name: str, device: torch.device) -> Callable[..., Any]:
    """The Triton form of an operator or, with a warning, the reference."""
    expected = getattr(reference, name)
    numbers = torch.randn(2, 300, 6, generator=torch.Generator().manual_seed(0))
    # On a lattice there are ties to break, and sums are exact in any order.
    trial = TRIALS[name]((4 * numbers).round() / 4)
    try:
        kernel = getattr(importlib.import_module('fourdet.ops.triton_backend'), name)
        actual = kernel(*(x.to(device) if isinstance(x, Tensor) else x for x in trial))
        torch.testing.assert_close(actual, expected(*trial), rtol=0, atol=0, check_device=False)
    except Exception as error:  # Triton may be absent, or fail to compile, launch or agree.
        warnings.warn(
            f'The Triton kernel of {name} failed its check on {device}, so the slower PyTorch '
            f'form runs instead. {type(error).__name__}: {error}',
            stacklevel=1,
        )
        return expected
    return kernel
