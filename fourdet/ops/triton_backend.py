"""The CUDA backend, which launches the Triton kernels.

Each function has the arguments and shapes of the function with the same name in ``reference``.
Import this module only when it is needed, because Triton is optional.
"""

from typing import Any

import torch
from torch import Tensor
from triton import cdiv, next_power_of_2

from . import reference
from . import triton_kernels as kernels

# A larger cloud does not fit into the registers of one Triton program.
_MAX_SAMPLED_POINTS = 32_768
# Fused multiply-add rounds differently, which would change the points that are chosen.
_EXACT = {'enable_fp_fusion': False}


def _launch(kernel: Any, grid: tuple[int, ...], *args: Any, **constants: Any) -> None:
    if 0 not in grid:
        inputs = [x.contiguous() if isinstance(x, Tensor) else x for x in args]
        with torch.cuda.device_of(args[0]):
            kernel[grid](*inputs, **{'enable_fp_fusion': True, **constants})


def farthest_point_sample(points: Tensor, num_samples: int) -> Tensor:
    clouds, count = points.shape[:2]
    if count > _MAX_SAMPLED_POINTS:
        return reference.farthest_point_sample(points, num_samples)
    indices, block = (
        points.new_empty(clouds, num_samples, dtype=torch.int64),
        next_power_of_2(count),
    )
    sizes = {'N': count, 'M': num_samples, 'BLOCK': block, 'num_warps': min(32, cdiv(block, 256))}
    _launch(kernels.farthest_point_sample, (clouds,), points, indices, **sizes, **_EXACT)
    return indices


def nearest_points(points: Tensor, queries: Tensor, count: int) -> Tensor:
    indices = points.new_empty(*queries.shape[:2], count, dtype=torch.int64)
    sizes = {'N': points.shape[1], 'M': queries.shape[1], 'K': count, 'BLOCK': 32, 'num_warps': 1}
    grid = (len(queries) * cdiv(queries.shape[1], 32),)
    _launch(kernels.nearest_points, grid, points, queries, indices, **sizes, **_EXACT)
    return indices


def nearest_point(points: Tensor, queries: Tensor) -> Tensor:
    return nearest_points(points, queries, 1).squeeze(2)


def _query_windows(
    points: Tensor, centers: Tensor, clouds: Tensor, radius: float, neighbors: int, nearest: bool
) -> tuple[Tensor, Tensor, dict[str, int]]:
    """Run a ball query for ``[..., M, 3]`` centres in each of their ``[..., W]`` clouds.

    Returns:
        indices: ``[..., M, W, K]`` point indices.
        counts: ``[..., M, W]`` numbers of points found.
        sizes: The kernel's compile-time sizes, which ``gather_offsets`` needs too.
    """
    counts = clouds.new_empty(*centers.shape[:-1], clouds.shape[-1])
    indices = clouds.new_empty(*counts.shape, neighbors)
    sizes = dict(zip(('N', 'COLUMNS'), points.shape[-2:], strict=True))
    sizes |= dict(zip('MWK', indices.shape[-3:], strict=True))
    blocks = {'BLOCK': 256, 'BLOCK_K': next_power_of_2(neighbors), 'num_warps': 1}
    tensors = points, centers, clouds, indices, counts
    options = {'NEAREST': nearest, **sizes, **blocks, **_EXACT}
    _launch(kernels.query_windows, (counts.numel(),), *tensors, float(radius * radius), **options)
    return indices, counts, sizes


def ball_query(
    points: Tensor, centers: Tensor, radius: float, num_neighbors: int, nearest: bool
) -> tuple[Tensor, Tensor]:
    clouds = torch.arange(len(points), device=points.device)[:, None]
    indices, counts, _ = _query_windows(points, centers, clouds, radius, num_neighbors, nearest)
    return indices.squeeze(2), counts.squeeze(2)


def build_tubes(
    points: Tensor,
    anchors: Tensor,
    frames: Tensor,
    time_offsets: Tensor,
    radius: float,
    num_neighbors: int,
    nearest: bool,
) -> tuple[Tensor, Tensor]:
    length, clips = points.shape[1], torch.arange(len(frames), device=frames.device)
    clouds = frames.clamp(0, length - 1) + length * clips[:, None, None]
    indices, counts, sizes = _query_windows(points, anchors, clouds, radius, num_neighbors, nearest)
    offsets = points.new_empty(*indices.shape, points.shape[3] + 1)
    arguments = points, anchors, clouds, time_offsets, indices, offsets, offsets.numel()
    _launch(kernels.gather_offsets, (cdiv(offsets.numel(), 1024),), *arguments, BLOCK=1024, **sizes)
    return offsets, counts


def _tiles(offsets: Tensor, channels: int, tokens: int) -> tuple[tuple[int, int], dict[str, int]]:
    """Return the launch grid and compile-time sizes for tiles of ``tokens`` × 64 channels."""
    sizes = {'J': offsets.shape[1], 'D': offsets.shape[2], 'C': channels}
    grid = cdiv(len(offsets), tokens), cdiv(channels, 64)
    return grid, {**sizes, 'BLOCK_S': tokens, 'BLOCK_C': 64}


def tube_max(offsets: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    features = offsets.new_empty(len(offsets), len(weight))
    winners = torch.empty_like(features, dtype=torch.int16)
    grid, sizes = _tiles(offsets, len(weight), 16)
    _launch(kernels.tube_max, grid, offsets, weight.T, features, winners, len(offsets), **sizes)
    return features, winners


def tube_max_weight_grad(grad: Tensor, offsets: Tensor, winners: Tensor) -> Tensor:
    winners = winners.clamp(0, offsets.shape[1] - 1)
    grid, sizes = _tiles(offsets, grad.shape[1], 64)
    partial = offsets.new_empty(grid[0], grad.shape[1], offsets.shape[2])
    _launch(kernels.tube_max_weight_grad, grid, grad, offsets, winners, partial, len(grad), **sizes)
    return partial.sum(dim=0)
