"""The operators in plain PyTorch, for any device.

These functions define the results that the kernels must reproduce. The public functions in
``fourdet.ops`` check the arguments and describe the rules in full.
"""

from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any

import torch
from torch import Tensor

from . import parallel_scan
from .gaussian import fit_gaussians
from .zorder import CURVES, MAX_POINTS, curve_codes, curve_keys, shifted, window_size

_NEIGHBORS_AT_ONCE = 4
_SEARCH_BITS = 5  # Searching 32 ways at each step exports a smaller graph than bisection.
_DISTANCES_AT_ONCE = 2**25


def _in_chunks(search: Callable[..., Any]) -> Callable[..., Any]:
    """Make a search run on a few clouds or queries at a time, to limit its memory use."""

    @wraps(search)
    def chunked(points: Tensor, queries: Tensor, *args: Any, **kwargs: Any) -> Any:
        # An exported graph must not depend on the size of the batch that it was traced with.
        if torch.compiler.is_compiling():
            return search(points, queries, *args, **kwargs)
        clouds, count = queries.shape[:2]
        rows = max(1, _DISTANCES_AT_ONCE // max(1, points.shape[1]))
        if clouds * count <= rows:
            return search(points, queries, *args, **kwargs)
        if clouds > 1:
            step = max(1, rows // count)
            axis, parts = 0, list(zip(points.split(step), queries.split(step), strict=True))
        else:
            axis, parts = 1, [(points, part) for part in queries.split(rows, dim=1)]
        found = [chunked(*part, *args, **kwargs) for part in parts]
        if isinstance(found[0], Tensor):
            return torch.cat(found, axis)
        return tuple(torch.cat(outputs, axis) for outputs in zip(*found, strict=True))

    return chunked


def _squared_distances(points: Tensor, centers: Tensor) -> Tensor:
    """Return ``[B, M, N]`` squared distances, summed in the kernels' order to round as they do."""
    dx, dy, dz = (points[:, None, :, axis] - centers[:, :, None, axis] for axis in range(3))
    return dx * dx + dy * dy + dz * dz


def farthest_point_sample(points: Tensor, num_samples: int) -> Tensor:
    """Sample ``[B, M]`` indices from ``[B, N, 3]`` points."""
    taken = [points.new_zeros(len(points), 1, dtype=torch.int64)]
    min_distances = torch.full_like(points[..., 0], torch.inf)
    for _ in range(num_samples - 1):
        latest = points.gather(1, taken[-1][..., None].expand(-1, -1, 3))
        to_latest = _squared_distances(points, latest)[:, 0]
        min_distances = torch.where(to_latest < min_distances, to_latest, min_distances)
        taken.append(min_distances.argmax(dim=1, keepdim=True))
    return torch.cat(taken, dim=1)


@_in_chunks
def nearest_point(points: Tensor, queries: Tensor) -> Tensor:
    """Return the ``[B, M]`` index of the nearest ``[B, N, 3]`` point to each query."""
    return _squared_distances(points, queries).argmin(dim=-1)


@_in_chunks
def nearest_points(points: Tensor, queries: Tensor, count: int) -> Tensor:
    """Return ``[B, M, count]`` indices, nearest first. The lowest index wins a tie."""
    distances, found = _squared_distances(points, queries), []
    for _ in range(count):
        found.append(distances.argmin(dim=-1, keepdim=True))
        distances = distances.scatter(2, found[-1], torch.inf)
    return torch.cat(found, dim=-1)


@_in_chunks
def ball_query(
    points: Tensor, centers: Tensor, radius: float, num_neighbors: int, nearest: bool
) -> tuple[Tensor, Tensor]:
    """Return the ``[B, M, K]`` indices of the points in each ball, and their ``[B, M]`` counts."""
    num_points = points.shape[1]
    inside = _squared_distances(points, centers) < radius * radius
    order = torch.arange(num_points, device=points.device, dtype=torch.int32)
    order = torch.where(inside, order, num_points)
    hits = order.topk(min(num_neighbors, num_points), largest=False).values.long()
    hits = torch.nn.functional.pad(hits, (0, num_neighbors - hits.shape[-1]), value=num_points)
    found = hits < num_points
    fallback = nearest_point(points, centers)[..., None] if nearest else 0
    padding = torch.where(found[..., :1], hits[..., :1], fallback)
    return torch.where(found, hits, padding), found.sum(dim=-1)


def build_tubes(
    points: Tensor,
    anchors: Tensor,
    frames: Tensor,
    time_offsets: Tensor,
    radius: float,
    num_neighbors: int,
    nearest: bool,
) -> tuple[Tensor, Tensor]:
    """Return the tubes' ``[B, L, M, W, K, 4 + F]`` offsets and ``[B, L, M, W]`` counts."""
    clips = torch.arange(len(points), device=points.device)[:, None]
    centers, frames = anchors.flatten(0, 1), frames.clamp(0, points.shape[1] - 1)
    rows = torch.arange(len(centers), device=points.device)[:, None, None]
    offsets, counts = [], []
    for slot in range(frames.shape[2]):
        cloud = points[clips, frames[:, :, slot]].flatten(0, 1)
        indices, count = ball_query(
            cloud[..., :3].detach(), centers.detach(), radius, num_neighbors, nearest
        )
        neighbors = cloud[rows, indices]
        dt = time_offsets[:, :, slot].reshape(-1, 1, 1, 1).expand_as(neighbors[..., :1])
        dxyz = neighbors[..., :3] - centers[:, :, None]
        offsets.append(torch.cat([dxyz, dt, neighbors[..., 3:]], dim=-1))
        counts.append(count)
    grid = anchors.shape[:2]
    return torch.stack(offsets, 2).unflatten(0, grid), torch.stack(counts, 2).unflatten(0, grid)


def tube_max(offsets: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """Project ``[S, J, D]`` offsets with a ``[C, D]`` weight, and take the maximum over J.

    Returns:
        maxima: ``[S, C]`` values.
        winners: ``[S, C]`` int16 index of the neighbour that gave each maximum.
    """
    best = offsets.new_full((len(offsets), len(weight)), -torch.inf)
    winners = torch.zeros_like(best, dtype=torch.int16)
    with torch.autocast(offsets.device.type, enabled=False):
        for start in range(0, offsets.shape[1], _NEIGHBORS_AT_ONCE):
            value, position = (offsets[:, start : start + _NEIGHBORS_AT_ONCE] @ weight.T).max(dim=1)
            winners = torch.where(value > best, (position + start).short(), winners)
            best = torch.maximum(value, best)
    return best, winners


def tube_max_weight_grad(grad: Tensor, offsets: Tensor, winners: Tensor) -> Tensor:
    """Return the ``[C, D]`` weight gradient of ``tube_max`` from its ``[S, C]`` output gradient."""
    winners = winners.clamp(0, offsets.shape[1] - 1)
    winning = offsets.gather(1, winners.long()[..., None].expand(-1, -1, offsets.shape[2]))
    return (grad[..., None] * winning).sum(dim=0)


def gaussian_moments(
    offsets: Tensor, counts: Tensor, radius: float, sigmas: list[float], epsilon: float
) -> tuple[Tensor, Tensor]:
    """Compute the statistics of tubes from ``[S, W, K, D]`` offsets and ``[S, W]`` counts.

    Returns:
        shapes: ``[S, 13]`` values that describe each tube's Gaussian.
        moments: ``[S, len(sigmas), D, 1 + D]`` weighted sums.
    """
    valid = (torch.arange(offsets.shape[2], device=counts.device) < counts[..., None]).flatten(1)
    offsets = offsets.flatten(1, 2)
    xyz = offsets[..., :3] / radius
    fit = fit_gaussians(xyz, valid, epsilon)
    likelihood = (-0.5 * fit.mahalanobis).masked_fill(~valid, -1e30)
    scores = [likelihood - xyz.square().sum(dim=-1) / (2 * sigma**2) for sigma in sigmas]
    weights = torch.stack(scores, dim=1).softmax(dim=-1) * valid[:, None]
    weighted = (weights[:, :, None] * offsets.mT[:, None]).flatten(1, 2)
    with torch.autocast(offsets.device.type, enabled=False):
        moments = weighted @ torch.nn.functional.pad(offsets, (1, 0), value=1.0)
    shapes = torch.cat([fit.mean, fit.covariance.flatten(1), fit.condition.log()[:, None]], dim=1)
    return shapes, moments.unflatten(1, (len(sigmas), -1))


def curve_order(cells: Tensor, curve: int) -> Tensor:
    """Return the ``[B, N]`` indices that sort ``[B, N, 3]`` grid cells along a curve."""
    return curve_keys(shifted(cells, curve)).sort().values & (MAX_POINTS - 1)


def _gather_windows(values: Tensor, places: Tensor) -> Tensor:
    """Gather ``[..., N]`` values at ``[..., M, W]`` indices."""
    return values.gather(-1, places.flatten(-2)).view_as(places)


def _count_below(ascending: Tensor, values: Tensor) -> Tensor:
    """Compute ``torch.searchsorted(ascending, values)``, which cannot be exported to ONNX."""
    size, below = ascending.shape[-1], torch.zeros_like(values)
    pivots = torch.arange(1, 2**_SEARCH_BITS, device=values.device)
    for bit in reversed(range(0, int(size).bit_length(), _SEARCH_BITS)):
        tried = (below[..., None] + pivots * 2**bit).clamp(max=size)
        below = below + (_gather_windows(ascending, tried - 1) < values[..., None]).sum(-1) * 2**bit
    return below.clamp(max=size)


def curve_neighbors(cells: Tensor, queries: Tensor, count: int) -> Tensor:
    """Return ``[B, M, count]`` indices of the ``[B, N, 3]`` cells near ``[B, M, 3]`` queries."""
    size, curves = cells.shape[1], torch.arange(CURVES, device=cells.device)[:, None, None, None]
    along, width = curve_keys(shifted(cells, curves)).sort().values, window_size(count, size)
    starts = _count_below(along, curve_codes(shifted(queries, curves))) - width // 2
    places = starts.clamp(0, size - width)[..., None] + torch.arange(width, device=cells.device)
    indices = _gather_windows(along & (MAX_POINTS - 1), places).permute(1, 2, 0, 3).flatten(2)
    keys = indices
    for axis in range(3):
        gaps = _gather_windows(cells[..., axis], indices) - queries[..., axis, None]
        keys = keys + gaps * gaps * MAX_POINTS
    keys = keys.sort().values
    repeats = keys[..., 1:] == keys[..., :-1]
    keys = torch.cat([keys[..., :1], torch.where(repeats, keys[..., -1:], keys[..., 1:])], dim=2)
    return keys.topk(count, largest=False).values & (MAX_POINTS - 1)


def neighbor_argmax(features: Tensor, neighbors: Tensor) -> Tensor:
    """Return the ``[B, M, C]`` index of the first neighbour that has each channel's maximum."""
    batch, size = features.shape[:2]
    neighbors = neighbors.clamp(0, size - 1)
    rows = neighbors + size * torch.arange(batch, device=features.device)[:, None, None]
    gathered = features.flatten(0, 1).index_select(0, rows.flatten()).unflatten(0, rows.shape)
    return neighbors.gather(2, gathered.argmax(dim=2))


def _scan_states(inputs: Tensor, steps: Tensor, rates: Tensor, writes: Tensor) -> Iterator[Tensor]:
    """Yield the ``[B, E, N]`` state of the selective scan after each token."""
    state = inputs.new_zeros(len(inputs), *rates.shape)
    for value, step, write in zip(inputs.unbind(1), steps.unbind(1), writes.unbind(1), strict=True):
        state = (step[..., None] * rates).exp() * state + value[..., None] * write[:, None]
        yield state


def selective_scan(
    inputs: Tensor, steps: Tensor, rates: Tensor, writes: Tensor, reads: Tensor
) -> Tensor:
    """Return the ``[B, S, E]`` outputs of the selective scan, one token after the other."""
    if torch.compiler.is_compiling():  # Tracing the loop would add several nodes for every token.
        return parallel_scan.selective_scan(inputs, steps, rates, writes, reads)
    pairs = zip(_scan_states(inputs, steps, rates, writes), reads.unbind(1), strict=True)
    return torch.stack([(state * read[:, None]).sum(dim=2) for state, read in pairs], dim=1)


def selective_scan_grad(
    grad: Tensor, inputs: Tensor, steps: Tensor, rates: Tensor, writes: Tensor, reads: Tensor
) -> tuple[Tensor, ...]:
    """Return the gradients of the five arguments of ``selective_scan``, from its output's."""
    gradients = tuple(x.new_zeros(x.shape) for x in (inputs, steps, rates, writes, reads))
    inputs_grad, steps_grad, rates_grad, writes_grad, reads_grad = gradients
    state_grad = inputs.new_zeros(len(inputs), *rates.shape)
    states = [torch.zeros_like(state_grad), *_scan_states(inputs, steps, rates, writes)]
    for i in reversed(range(inputs.shape[1])):
        reads_grad[:, i] = (grad[:, i, :, None] * states[i + 1]).sum(dim=1)
        state_grad = state_grad + grad[:, i, :, None] * reads[:, i, None]
        inputs_grad[:, i] = (state_grad * writes[:, i, None]).sum(dim=2)
        writes_grad[:, i] = (state_grad * inputs[:, i, :, None]).sum(dim=1)
        state_grad = state_grad * (steps[:, i, :, None] * rates).exp()
        exponent_grad = state_grad * states[i]
        steps_grad[:, i] = (exponent_grad * rates).sum(dim=2)
        rates_grad += (exponent_grad * steps[:, i, :, None]).sum(dim=0)
    return gradients
