"""Times the point operators against plain PyTorch, and against other libraries if installed."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from scipy.spatial import cKDTree
from torch import Tensor

from fourdet import ops

from .measure import Row, peak_gigabytes, timed

Variants = dict[str, Callable[[], Any]]
# The points, anchors and radius of a frame, as in the MSR and the Synthia recipes.
_CLOUDS = ((2048, 64, 0.3), (16384, 4096, 0.1))
_NEIGHBORS = 32


def _on_reference(work: Callable[[], Any]) -> Callable[[], Any]:
    return ops.use_reference()(work)


def _sampling(points: Tensor, samples: int) -> Variants:
    variants: Variants = {'fourdet': lambda: ops.farthest_point_sample(points, samples)[0]}
    variants['plain'] = _on_reference(variants['fourdet'])
    if points.is_cpu and find_spec('fpsample'):
        import fpsample

        cloud = points[0].numpy()
        variants['fpsample'] = lambda: fpsample.fps_sampling(cloud, samples, 0)
        for height in (3, 5, 7):
            variants[f'fpsample, {2**height} buckets'] = partial(
                fpsample.bucket_fps_kdline_sampling, cloud, samples, height, 0
            )
    return variants


def _ball_query(points: Tensor, centers: Tensor, radius: float) -> Variants:
    variants: Variants = {'fourdet': lambda: ops.ball_query(points, centers, radius, _NEIGHBORS)[0]}
    variants['plain'] = _on_reference(variants['fourdet'])

    def with_tree() -> np.ndarray:
        tree = cKDTree(points[0].numpy(), balanced_tree=False, compact_nodes=False)
        balls = tree.query_ball_point(centers[0].numpy(), radius, return_sorted=True)
        return np.array([(hits + hits[:1] * _NEIGHBORS)[:_NEIGHBORS] for hits in balls])

    return {**variants, 'cKDTree': with_tree} if points.is_cpu else variants


def _embedding(device: str) -> Variants:
    offsets = torch.randn(768, 3 * _NEIGHBORS, 4, device=device)
    weight = torch.randn(1024, 4, device=device, requires_grad=True)
    upstream = torch.randn(768, 1024, device=device)

    def with_backward(features: Tensor) -> Tensor:
        torch.autograd.grad(features, weight, upstream)
        return features.detach()

    return {
        'fourdet': lambda: with_backward(ops.tube_embedding(offsets, weight)),
        'plain': lambda: with_backward((offsets @ weight.T).max(dim=1).values),
    }


def _compare(case: str, variants: Variants, device: str, repeats: int) -> Iterator[Row]:
    ours = None
    for variant, work in variants.items():
        result = work()
        result = np.asarray(result.cpu() if isinstance(result, Tensor) else result, np.float64)
        row = {'case': case, 'variant': variant, **timed(work, device, repeats)}
        ours = ours or (row['ms'], result)
        yield {
            **row,
            'peak_gb': peak_gigabytes(work, device),
            'times_ours': row['ms'] / ours[0],
            'same_result': bool(np.allclose(result, ours[1], rtol=0, atol=1e-4)),
        }


def measure_operators(device: str, repeats: int) -> Iterator[Row]:
    """Time sampling and ball query on one cloud (so on one thread), and embedding on one clip."""
    torch.manual_seed(0)
    for count, samples, radius in _CLOUDS:
        points = (torch.rand(1, count, 3) * torch.tensor([1.0, 2.0, 0.3])).to(device)
        centers = points[:, ops.farthest_point_sample(points, samples)[0]]
        sizes = f'{samples} of {count}'
        yield from _compare(f'sampling, {sizes}', _sampling(points, samples), device, repeats)
        balls = _ball_query(points, centers, radius)
        yield from _compare(f'ball query, {sizes}', balls, device, repeats)
    yield from _compare('tube embedding', _embedding(device), device, repeats)
