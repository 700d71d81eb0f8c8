"""Checks that data fits a model: its channels, its labels and classes, and its scale."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from fourdet.errors import FourdetError
from fourdet.io.columns import column_name
from fourdet.labels import IGNORE_LABEL


def match_channels(wanted: Sequence[str], given: Sequence[str]) -> list[int | None]:
    """Return the index of each wanted channel among the given ones, or None if it is missing.

    If both lists have the same length, the channels whose names do not match are paired in order.
    """
    indices = {column_name(name): index for index, name in enumerate(given)}
    matches = [indices.pop(column_name(name), None) for name in wanted]
    if len(wanted) != len(given):
        return matches
    unused = (index for index in range(len(given)) if index not in matches)
    return [next(unused) if index is None else index for index in matches]


def read_channels(metainfo: Mapping[str, Any] | None) -> list[str]:
    """Return the names of a dataset's channels from its ``metainfo``."""
    metainfo = metainfo or {}
    return list((metainfo.get('reader') or metainfo).get('channels') or ())


def require_labels(
    labels: Any,
    count: int,
    owner: str,
    limit: str = 'model.head.num_classes',
    may_ignore: bool = True,
) -> None:
    """Raise an error if any label is outside the range of ``count`` classes.

    Args:
        labels: A label, or an array of labels of any shape.
        count: The number of classes.
        owner: The name of whatever has the labels, for the message.
        limit: The name of the setting that ``count`` comes from, for the message.
        may_ignore: Whether ``IGNORE_LABEL`` is allowed.
    """
    labels = np.asarray(labels)
    wrong = labels[(labels < (IGNORE_LABEL if may_ignore else 0)) | (labels >= count)]
    if len(wrong):
        raise FourdetError(
            f'{owner} has the label {wrong[0]}, and {limit}={count} allows 0 to {count - 1}.'
        )


def require_finite(is_finite: bool, videos: Sequence[Any] = ()) -> None:
    """Raise an error if a model's output is not finite, since argmax would still give a class.

    Args:
        is_finite: Whether the output is finite.
        videos: The names of the videos in the batch, for the message.
    """
    if not is_finite:
        names = ', '.join(sorted({str(video) for video in videos if video is not None}))
        raise FourdetError(
            f"The model's output is not finite{f' for one of {names}' if names else ''}. Check "
            'the input for extreme values, and remove those points with --bounds.'
        )


def class_difference(first: Sequence[Any] | None, second: Sequence[Any] | None) -> str | None:
    """Describe the first difference between two lists of classes.

    Returns:
        A phrase for an error message, or None if the lists are equal or either is unknown.
    """
    if not first or not second:
        return None
    for label, (one, other) in enumerate(zip_longest(first, second)):
        if one != other:
            return f'label {label} is {one!r} in the first list and {other!r} in the second'
    return None


_NEARLY_ALL = 0.95
_CENTERS_PER_FRAME = 64


def ball_radii(points: np.ndarray, centers: np.ndarray, neighbors: int) -> np.ndarray:
    """Return the ``[M]`` distance from each centre to its k-th nearest neighbour.

    Args:
        points: ``[N, 3]`` points.
        centers: ``[M, 3]`` some of those points.
        neighbors: The number of points k that a ball must hold besides its centre.
    """
    if neighbors >= len(points):
        return np.full(len(centers), np.inf)
    # For so few centres, brute force is faster than building a tree.
    axes = np.ascontiguousarray(points.T, np.float64)
    squares = (np.square(axes - center[:, None]).sum(axis=0) for center in centers)
    return np.sqrt([np.partition(row, neighbors)[neighbors] for row in squares])


def radius_problem(
    frames: Iterable[np.ndarray], radius: float, num_neighbors: int
) -> tuple[str, float] | None:
    """Detect a radius at which nearly all balls are empty, or nearly all hold their whole frame.

    Args:
        frames: ``[N, 3]`` points of some frames, as the model receives them.
        radius: The radius of the model's balls.
        num_neighbors: The number of points that a ball should hold.

    Returns:
        A description of the problem and a better radius, or None if the radius is usable.
    """
    nearest: list[float] = []
    fitting: list[float] = []
    farthest: list[float] = []
    for frame in frames:
        # Sparse frames are padded with repeated points, which must not count as neighbours.
        points = np.unique(frame[np.isfinite(frame).all(axis=1)], axis=0)
        if len(points) < 3:
            continue
        centers = points[:: math.ceil(len(points) / _CENTERS_PER_FRAME)]
        neighbors = min(num_neighbors, max(1, len(points) // 3))
        nearest.extend(ball_radii(points, centers, 1))
        fitting.extend(ball_radii(points, centers, neighbors))
        farthest.extend(np.linalg.norm(points - centers[:, None], axis=2).max(axis=1))
    if not nearest:
        return None
    better = float(f'{np.median(fitting):.2g}')
    if (share := np.mean(np.array(nearest) >= radius)) >= _NEARLY_ALL:
        return f'{share:.0%} of the balls contain only their centre', better
    if (share := np.mean(np.array(farthest) < radius)) >= _NEARLY_ALL:
        return f'{share:.0%} of the balls contain the whole frame', better
    return None
