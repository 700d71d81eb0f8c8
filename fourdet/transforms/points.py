"""Brings every frame to the same number of points."""

from typing import Any

import numpy as np

from fourdet.errors import FourdetError
from fourdet.registry import TRANSFORMS


def draw_evenly(available: int, wanted: int, rng: np.random.Generator) -> np.ndarray:
    """``[wanted]`` indices in random order, none used again before all have been used."""
    if available >= wanted:
        return rng.choice(available, wanted, replace=False)
    return np.resize(rng.permutation(available), wanted)


@TRANSFORMS.register_module()
class SamplePoints:
    """Draw ``num_points`` from each frame, in the random order that ball queries rely on.

    An empty frame borrows the points of the nearest frame that has some; a clip with no points
    at all lies at the origin. Replaces ``frames`` with ``points`` ``[T, N, 3]`` and, if the
    frames have further columns, ``features`` ``[T, N, F]``.
    """

    def __init__(self, num_points: int) -> None:
        if num_points < 1:
            raise FourdetError(f'num_points must be at least 1, got {num_points}.')
        self.num_points = num_points

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        frames = results.pop('frames')
        clip = np.zeros((len(frames), self.num_points, frames[0].shape[1]), np.float32)
        filled = np.flatnonzero([len(frame) for frame in frames])
        for position, frame in enumerate(frames if len(filled) else []):
            if not len(frame):
                frame = frames[filled[np.abs(filled - position).argmin()]]
            clip[position] = frame.take(draw_evenly(len(frame), self.num_points, results['rng']), 0)
        results['points'] = clip[..., :3]
        if clip.shape[2] > 3:
            results['features'] = clip[..., 3:]
        return results
