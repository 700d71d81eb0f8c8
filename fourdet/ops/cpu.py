"""The CPU backend, which passes tensors to the Numba kernels.

Each function has the arguments and shapes of the function with the same name in ``reference``. The
kernels are serial, and we split their work over a thread pool ourselves, because Numba's
``parallel=True`` crashes forked data workers and resets PyTorch's thread count.
"""

import functools
import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor

from . import zorder
from .numba_kernels import curves as curve_kernels
from .numba_kernels import points as point_kernels
from .numba_kernels import state_space as scan_kernels
from .numba_kernels import tubes as tube_kernels

_TOKENS_PER_PARTIAL_SUM = 256
_QUERIES_AT_ONCE = 512
# Sorting a cloud into buckets is worth its cost only for at least this many samples.
_MIN_BUCKETED_SAMPLES = 256


@functools.cache
def _thread_pool(process_id: int) -> ThreadPoolExecutor:
    # Each process needs its own pool, because a forked child does not inherit the threads.
    return ThreadPoolExecutor(thread_name_prefix='fourdet-ops')


def _run_in_threads(kernel: Callable[..., None], num_items: int, *args: Any) -> None:
    """Split the items over PyTorch's number of threads, and call ``kernel(start, stop, *args)``."""
    shares = max(1, min(torch.get_num_threads(), num_items))
    bounds = [num_items * share // shares for share in range(shares + 1)]
    others = [
        _thread_pool(os.getpid()).submit(kernel, start, stop, *args)
        for start, stop in zip(bounds[1:-1], bounds[2:], strict=True)
    ]
    kernel(bounds[0], bounds[1], *args)
    for future in others:
        future.result()


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


def farthest_point_sample(points: Tensor, num_samples: int) -> Tensor:
    indices = np.empty((len(points), num_samples), np.int64)
    kernel = point_kernels.farthest_point_sample
    if num_samples >= _MIN_BUCKETED_SAMPLES:
        kernel = point_kernels.farthest_point_sample_bucketed
    _run_in_threads(kernel, len(points), _array(points), indices)
    return torch.from_numpy(indices)


def nearest_point(points: Tensor, queries: Tensor) -> Tensor:
    indices = np.empty(queries.shape[:2], np.int64)
    _run_in_threads(
        point_kernels.nearest_point, len(points), _array(points), _array(queries), indices
    )
    return torch.from_numpy(indices)


def nearest_points(points: Tensor, queries: Tensor, count: int) -> Tensor:
    indices = np.zeros((*queries.shape[:2], count), np.int64)
    _run_in_threads(
        point_kernels.nearest_points, len(points), _array(points), _array(queries), indices
    )
    return torch.from_numpy(indices)


def ball_query(
    points: Tensor, centers: Tensor, radius: float, num_neighbors: int, nearest: bool
) -> tuple[Tensor, Tensor]:
    counts = np.empty(centers.shape[:2], np.int64)
    indices = np.empty((*counts.shape, num_neighbors), np.int64)
    inputs = _array(points), _array(centers), np.float32(radius * radius), nearest
    _run_in_threads(point_kernels.ball_query, len(points), *inputs, indices, counts)
    return torch.from_numpy(indices), torch.from_numpy(counts)


def build_tubes(
    points: Tensor,
    anchors: Tensor,
    frames: Tensor,
    time_offsets: Tensor,
    radius: float,
    num_neighbors: int,
    nearest: bool,
) -> tuple[Tensor, Tensor]:
    counts = np.empty((*anchors.shape[:3], frames.shape[2]), np.int64)
    offsets = np.empty((*counts.shape, num_neighbors, points.shape[3] + 1), np.float32)
    inputs = map(_array, (points, anchors, frames.clamp(0, points.shape[1] - 1), time_offsets))
    ball = np.float32(radius * radius), nearest
    _run_in_threads(
        point_kernels.build_tubes, math.prod(anchors.shape[:2]), *inputs, *ball, offsets, counts
    )
    return torch.from_numpy(offsets), torch.from_numpy(counts)


def tube_max(offsets: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    features = np.empty((len(offsets), len(weight)), np.float32)
    winners = np.empty(features.shape, np.int16)
    inputs = _array(offsets), _array(weight.T), _column_tuple(offsets)
    _run_in_threads(tube_kernels.tube_max, len(offsets), *inputs, features, winners)
    return torch.from_numpy(features), torch.from_numpy(winners)


def tube_max_weight_grad(grad: Tensor, offsets: Tensor, winners: Tensor) -> Tensor:
    # Sum in chunks of a fixed size, so that the result does not depend on the number of threads.
    chunks = math.ceil(len(offsets) / _TOKENS_PER_PARTIAL_SUM)
    partial = np.zeros((chunks, grad.shape[1], offsets.shape[2]), np.float32)
    winners = winners.clamp(0, offsets.shape[1] - 1)
    inputs = _array(grad), _array(offsets), _array(winners), _column_tuple(offsets)
    _run_in_threads(
        tube_kernels.tube_max_weight_grad, chunks, *inputs, _TOKENS_PER_PARTIAL_SUM, partial
    )
    return torch.from_numpy(partial.sum(axis=0))


def gaussian_moments(
    offsets: Tensor, counts: Tensor, radius: float, sigmas: list[float], epsilon: float
) -> tuple[Tensor, Tensor]:
    tokens, width = len(offsets), offsets.shape[3]
    shapes = np.empty((tokens, 13), np.float32)
    moments = np.empty((tokens, len(sigmas), width, 1 + width), np.float32)
    settings = float(radius), np.array(sigmas, np.float64), float(epsilon)
    inputs = _array(offsets), _array(counts.clamp(0, offsets.shape[2]))
    _run_in_threads(tube_kernels.gaussian_moments, tokens, *inputs, *settings, shapes, moments)
    return torch.from_numpy(shapes), torch.from_numpy(moments)


def _sorted_keys(cells: Tensor, curve: int) -> np.ndarray:
    keys = zorder.curve_keys(zorder.shifted(cells, curve))
    return np.sort(_array(keys))  # NumPy's vectorised sort is faster than PyTorch's.


def curve_order(cells: Tensor, curve: int) -> Tensor:
    return torch.from_numpy(_sorted_keys(cells, curve) & (zorder.MAX_POINTS - 1))


def curve_neighbors(cells: Tensor, queries: Tensor, count: int) -> Tensor:
    indices = np.zeros((*queries.shape[:2], count), np.int64)
    size, bits = cells.shape[1], zorder.INDEX_BITS
    width, every_curve = zorder.window_size(count, size), range(zorder.CURVES)
    along = [_sorted_keys(cells, curve) for curve in every_curve]
    codes = [_array(zorder.curve_codes(zorder.shifted(queries, curve))) for curve in every_curve]
    clouds, asked = _array(cells.mT), _array(queries)

    def search(first_cloud: int, stop: int) -> None:
        for cloud in range(first_cloud, stop):
            orders = [keys[cloud] & (zorder.MAX_POINTS - 1) for keys in along]
            ordered = [clouds[cloud].take(order, axis=1) for order in orders]
            places = [np.searchsorted(along[c][cloud], codes[c][cloud]) for c in every_curve]
            starts = np.clip(np.array(places) - width // 2, 0, size - width)
            lists = np.stack(ordered), np.stack(orders)
            for first in range(0, asked.shape[1], _QUERIES_AT_ONCE):
                some = slice(first, first + _QUERIES_AT_ONCE)
                keys = curve_kernels.candidate_keys(
                    *lists, asked[cloud, some], starts, first, width, bits
                )
                keys.sort()
                curve_kernels.first_distinct(keys, bits, indices[cloud, some])

    _run_in_threads(search, len(cells))
    return torch.from_numpy(indices)


def neighbor_argmax(features: Tensor, neighbors: Tensor) -> Tensor:
    winners = np.empty((*neighbors.shape[:2], features.shape[2]), np.int64)
    inputs = _array(features), _array(neighbors)
    _run_in_threads(curve_kernels.neighbor_argmax, math.prod(neighbors.shape[:2]), *inputs, winners)
    return torch.from_numpy(winners)


def selective_scan(
    inputs: Tensor, steps: Tensor, rates: Tensor, writes: Tensor, reads: Tensor
) -> Tensor:
    outputs = inputs.new_zeros(inputs.shape)
    tiles = math.ceil(len(rates) / scan_kernels.TILE)
    arrays = map(_array, (inputs, steps, rates.T, writes, reads, outputs))
    _run_in_threads(scan_kernels.selective_scan, len(inputs) * tiles, *arrays)
    return outputs


def selective_scan_grad(
    grad: Tensor, inputs: Tensor, steps: Tensor, rates: Tensor, writes: Tensor, reads: Tensor
) -> tuple[Tensor, ...]:
    (batch, length, size), tiles = writes.shape, math.ceil(len(rates) / scan_kernels.TILE)
    shapes = [inputs.shape] * 2 + [(batch, size, len(rates))] + [(batch, tiles, length, size)] * 2
    sums = [inputs.new_zeros(shape) for shape in shapes]
    arrays = map(_array, (grad, inputs, steps, rates.T, writes, reads, *sums))
    _run_in_threads(scan_kernels.selective_scan_grad, batch * tiles, *arrays)
    inputs_grad, steps_grad, by_sequence, *by_tile = sums
    rates_grad = by_sequence.sum(dim=0).T.contiguous()
    return inputs_grad, steps_grad, rates_grad, *(parts.sum(dim=1) for parts in by_tile)


def _column_tuple(offsets: Tensor) -> tuple[int, ...]:
    """Return a tuple with one entry for each column of the offsets.

    A tuple's length is part of its Numba type, so Numba can unroll the loops over the columns.
    """
    return (0,) * offsets.shape[-1]
