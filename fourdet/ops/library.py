"""Registers the kernels as ``torch.ops.fourdet`` operators, which ``torch.compile`` can trace.

The decorated functions below only describe the shapes of each operator's outputs. The work is done
by ``cpu`` on the CPU, by ``triton_backend`` on CUDA, and by ``reference`` everywhere else. A Triton
kernel is used only after it has matched the reference on the GPU at hand. The selective scan
has no Triton kernel, and uses ``parallel_scan`` on CUDA.
"""

import functools
import importlib
import warnings
from collections.abc import Callable
from typing import Any, List  # noqa: UP035

import torch
from torch import Tensor

from . import cpu, parallel_scan, reference
from .contracts import guarded


def _tubes_trial(x: Tensor) -> tuple:
    frames = torch.tensor([[[0, 1, 1]]])
    return x[None, ..., :5], x[None, :1, :9, 1:4], frames, frames / 2, 0.8, 6, True


TRITON_TRIALS: dict[str, Callable[[Tensor], tuple]] = {
    'farthest_point_sample': lambda x: (x[..., :3], 20),
    'nearest_point': lambda x: (x[..., :3], x[:, :9, 3:]),
    'nearest_points': lambda x: (x[:, :40, :3], x[:, :35, 3:], 3),
    'ball_query': lambda x: (x[..., :3], x[:, :9, 3:], 0.8, 6, False),
    'build_tubes': _tubes_trial,
    'tube_max': lambda x: (x[:, :9, :4], x[0, :70, 2:]),
    'tube_max_weight_grad': lambda x: (x[:, :70, 5], x[:, :9, :4], (x[:, :70, 0] > 0).short()),
}
"""For each Triton operator, a function that makes test arguments from a ``[2, 300, 6]`` tensor."""


@functools.cache
def verified_gpu_kernel(name: str, device: torch.device) -> Callable[..., Any]:
    """Return an operator's Triton implementation if it passes a test on this device.

    If Triton is missing or the test fails, warn and return the reference implementation.
    """
    expected = getattr(reference, name)
    numbers = torch.randn(2, 300, 6, generator=torch.Generator().manual_seed(0))
    # Round the inputs to a lattice. That creates ties, and makes sums exact in any order.
    trial = TRITON_TRIALS[name]((4 * numbers).round() / 4)
    try:
        kernel = getattr(importlib.import_module('fourdet.ops.triton_backend'), name)
        actual = kernel(*(x.to(device) if isinstance(x, Tensor) else x for x in trial))
        torch.testing.assert_close(actual, expected(*trial), rtol=0, atol=0, check_device=False)
    except Exception as error:  # Triton may be missing, fail to run, or give a wrong result.
        warnings.warn(
            f'The Triton kernel for {name} failed its check on {device}, so the slower PyTorch '
            f'implementation is used instead. {type(error).__name__}: {error}',
            stacklevel=1,
        )
        return expected
    return kernel


def _register_operator(shapes: Callable[..., Any]) -> Any:
    """Register the operator that has the name of ``shapes``, which returns its empty outputs."""
    name = shapes.__name__
    operator = torch.library.custom_op(
        f'fourdet::{name}',
        guarded(name, getattr(reference, name)),
        mutates_args=(),
        schema=torch.library.infer_schema(shapes, mutates_args=()),
    )
    operator.register_kernel('cpu', guarded(name, getattr(cpu, name)))
    if name in TRITON_TRIALS:
        on_gpu = guarded(name, lambda *args: verified_gpu_kernel(name, args[0].device)(*args))
        operator.register_kernel('cuda', on_gpu)
    elif hasattr(parallel_scan, name):
        operator.register_kernel('cuda', guarded(name, getattr(parallel_scan, name)))
    operator.register_fake(shapes)
    return operator


def _empty_indices(like: Tensor, *shape: int) -> Tensor:
    return like.new_empty(shape, dtype=torch.int64)


@_register_operator
def farthest_point_sample(points: Tensor, num_samples: int) -> Tensor:
    return _empty_indices(points, points.shape[0], num_samples)


@_register_operator
def nearest_point(points: Tensor, queries: Tensor) -> Tensor:
    return _empty_indices(points, *queries.shape[:2])


@_register_operator
def nearest_points(points: Tensor, queries: Tensor, count: int) -> Tensor:
    return _empty_indices(points, *queries.shape[:2], count)


@_register_operator
def ball_query(
    points: Tensor, centers: Tensor, radius: float, num_neighbors: int, nearest: bool
) -> tuple[Tensor, Tensor]:
    return _empty_indices(points, *centers.shape[:2], num_neighbors), _empty_indices(
        points, *centers.shape[:2]
    )


@_register_operator
def build_tubes(
    points: Tensor,
    anchors: Tensor,
    frames: Tensor,
    time_offsets: Tensor,
    radius: float,
    num_neighbors: int,
    nearest: bool,
) -> tuple[Tensor, Tensor]:
    counts = _empty_indices(points, *anchors.shape[:3], frames.shape[2])
    return points.new_empty(*counts.shape, num_neighbors, points.shape[3] + 1), counts


@_register_operator
def tube_max(offsets: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    features = offsets.new_empty(offsets.shape[0], weight.shape[0])
    return features, torch.empty_like(features, dtype=torch.int16)


@_register_operator
def tube_max_weight_grad(grad: Tensor, offsets: Tensor, winners: Tensor) -> Tensor:
    return offsets.new_empty(grad.shape[1], offsets.shape[2])


@_register_operator
def gaussian_moments(
    offsets: Tensor,
    counts: Tensor,
    radius: float,
    sigmas: List[float],  # noqa: UP006 (torch 2.6 cannot infer a schema from `list`)
    epsilon: float,
) -> tuple[Tensor, Tensor]:
    tokens, width = offsets.shape[0], offsets.shape[3]
    return offsets.new_empty(tokens, 13), offsets.new_empty(tokens, len(sigmas), width, 1 + width)


@_register_operator
def curve_order(cells: Tensor, curve: int) -> Tensor:
    return _empty_indices(cells, *cells.shape[:2])


@_register_operator
def curve_neighbors(cells: Tensor, queries: Tensor, count: int) -> Tensor:
    return _empty_indices(cells, *queries.shape[:2], count)


@_register_operator
def neighbor_argmax(features: Tensor, neighbors: Tensor) -> Tensor:
    return _empty_indices(features, *neighbors.shape[:2], features.shape[2])


@_register_operator
def selective_scan(
    inputs: Tensor, steps: Tensor, rates: Tensor, writes: Tensor, reads: Tensor
) -> Tensor:
    return inputs.new_empty(inputs.shape)


@_register_operator
def selective_scan_grad(
    grad: Tensor, inputs: Tensor, steps: Tensor, rates: Tensor, writes: Tensor, reads: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    return (
        inputs.new_empty(inputs.shape),
        steps.new_empty(steps.shape),
        rates.new_empty(rates.shape),
        writes.new_empty(writes.shape),
        reads.new_empty(reads.shape),
    )
