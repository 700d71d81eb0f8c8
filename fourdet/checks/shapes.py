"""Summarises the shape and the motion of a video's points, independently of their unit.

The summary is a small set of cosine moments. Swapping or reversing axes only permutes these moments
and changes their signs, which ``orientation`` uses to recognise wrong axes.
"""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fourdet.io import Video

MOMENT_ORDERS = np.array([o for o in itertools.product(range(4), repeat=3) if sum(o) <= 3])
"""``[20, 3]`` the frequencies along x, y and z of each cosine moment."""

# The moments are taken at this many frequencies over time, and for up to this many channels.
_TIME_ORDERS, _MAX_CHANNELS = 3, 2
# A video is subsampled to at most this many frames, and about this many points in total.
_MAX_FRAMES, _MAX_POINTS = 48, 3072
# A frame with many more points than this is centred on its own median. A frame with many fewer is
# centred on the video's median, because its own is too noisy.
_DENSE_FRAME = 64
# Points are weighted by a Gaussian of this width, in units of the shape's size.
_WEIGHT_WIDTH = 1.6
# A piece with more frames than this is split into short stretches, like the windows of a stream.
_LONGEST_STRETCH, _STRETCH_FRAMES = 160, 32
_MAX_STRETCHES = 12


class Shape(NamedTuple):
    """A summary of one stretch of a video.

    Attributes:
        size: The median distance of the points from their centre.
        distance: The distance of the centre from the sensor, or from the origin if the video does
            not say where the sensor is.
        direction: ``[3]`` the direction from the sensor to the centre. Its length is nearly 1 for a
            distant subject, and falls to 0 for one at the sensor.
        points: The number of points that were measured.
        moments: ``[rows, 20]`` cosine moments, with one row for each weighting of the points by
            time and by channel.
    """

    size: float
    distance: float
    direction: np.ndarray
    points: int
    moments: np.ndarray


def shapes_of(
    video: Video,
    pieces: Sequence[tuple[int, int]] | None = None,
    hide: np.random.Generator | None = None,
) -> list[Shape]:
    """Summarise a video as a list of shapes, with one for each short stretch.

    Args:
        video: The video.
        pieces: The (start, stop) frames of the parts to use. The default is the whole video.
        hide: If given, this generator chooses one side of each stretch to cut off.
    """
    spans: list[tuple[int, int]] = []
    for start, stop in pieces or [(0, len(video))]:
        if stop - start <= _LONGEST_STRETCH:
            spans.append((start, stop))
        else:
            firsts = range(start, stop - _STRETCH_FRAMES + 1, _STRETCH_FRAMES)
            spans += [(first, first + _STRETCH_FRAMES) for first in firsts]
    parts = (video.cut(*span) for span in evenly(np.array(spans), _MAX_STRETCHES))
    shapes = (shape_of(_partly_hidden(part, hide) if hide else part) for part in parts)
    return [shape for shape in shapes if shape]


def _partly_hidden(video: Video, rng: np.random.Generator) -> Video:
    """Cut 20% to 60% of the points off one end of the longest axis, or of a random axis."""
    if not len(sample := evenly(video.points, 1000)[:, :3]):
        return video
    axis = sample.std(axis=0).argmax() if rng.random() < 0.6 else rng.integers(3)
    sign = rng.choice([-1, 1])
    edge = np.quantile(sign * sample[:, axis], rng.uniform(0.2, 0.6))
    return video.keep_rows(np.flatnonzero(sign * video.points[:, axis] >= edge))


def shape_of(video: Video) -> Shape | None:
    """Summarise a whole video as one shape. Return None if its points have no extent."""
    filled = np.flatnonzero(np.diff(video.ends, prepend=0))
    if not len(filled):
        return None
    frames = [video[frame] for frame in evenly(filled, _MAX_FRAMES)]
    counts = np.array(list(map(len, frames)), np.float64)
    step = max(1.0, counts.sum() / _MAX_POINTS)
    frames = [evenly(frame, int(np.ceil(len(frame) / step))) for frame in frames]
    points = np.concatenate(frames, dtype=np.float64)
    position = np.median(points[:, :3], axis=0)
    trust = (counts**2 / (counts**2 + _DENSE_FRAME**2))[:, None]
    centers = position + trust * ([np.median(frame[:, :3], axis=0) for frame in frames] - position)
    xyz = points[:, :3] - np.repeat(centers, list(map(len, frames)), axis=0)
    if not (size := float(np.median(np.linalg.norm(xyz, axis=1)))):
        return None
    if video.centers is not None:
        position = position - np.median(video.centers, axis=0)
    distance = float(np.linalg.norm(position))
    direction = position / np.hypot(distance, 2 * size)
    return Shape(size, distance, direction, len(xyz), _moments(xyz / size, points[:, 3:]))


def evenly(items: Any, most: int) -> Any:
    """Take at most ``most`` evenly spaced items from an array."""
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)]


def _moments(xyz: np.ndarray, channels: np.ndarray) -> np.ndarray:
    """The ``[rows, 20]`` moments of ``[n, 3]`` points with ``[n, F]`` channels.

    The points must be in order of time, and scaled to a size of 1.
    """

    def gaussian_weights() -> np.ndarray:
        # Stray points and a radar's ghost echoes are far out, so they get little weight.
        weights = np.exp(-np.square(xyz / _WEIGHT_WIDTH).sum(axis=1))
        return weights / weights.sum()

    for _ in range(2):
        xyz = xyz - gaussian_weights() @ xyz
    weights = gaussian_weights()
    # Scale each axis by the square root of its spread. A thin axis then shows its detail, but
    # remains thinner than the others.
    spreads = 1.7 * np.sqrt(weights @ xyz**2 + 1e-12) ** 0.5
    progress = np.cumsum(weights) - weights / 2
    over_time = np.cos(np.pi * progress[:, None] * np.arange(_TIME_ORDERS)) * weights[:, None]
    by_channel = [1.4 * np.cos(np.pi * _ranks(x)) for x in channels.T[:_MAX_CHANNELS]]
    patterns = np.hstack([over_time, *(over_time * x[:, None] for x in by_channel)])
    return patterns.T @ _cosines(np.tanh(xyz / spreads))


def _cosines(xyz: np.ndarray) -> np.ndarray:
    """Evaluate the 20 cosine basis functions at ``[n, 3]`` points between -1 and 1."""
    waves = np.cos(np.pi / 2 * (xyz.T[:, None] + 1) * np.arange(4)[:, None])
    waves[:, 1:] *= np.sqrt(2)
    return (
        waves[0, MOMENT_ORDERS[:, 0]]
        * waves[1, MOMENT_ORDERS[:, 1]]
        * waves[2, MOMENT_ORDERS[:, 2]]
    ).T


def _ranks(values: np.ndarray) -> np.ndarray:
    """The rank of each value, scaled to between 0 and 1, which does not depend on the unit."""
    ordered = np.sort(values)
    below, up_to = ordered.searchsorted(values), ordered.searchsorted(values, 'right')
    return (below + up_to) / (2 * len(values))


def moment_rows(channels: int) -> int:
    """The number of rows in the ``moments`` of a shape whose points have this many channels."""
    return _TIME_ORDERS * (1 + min(channels, _MAX_CHANNELS))
