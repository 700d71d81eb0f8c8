"""Finds the placeholder points that a sensor reports where it has no measurement."""

import numpy as np
import scipy

from .columns import SATURATED
from .settings import ReaderSettings

# The z of a saturated pixel, in millimetres or metres, after another program turned it into a
# point.
_SATURATED_DEPTHS = np.array([SATURATED, SATURATED / 1000], np.float32)
_NEIGHBOURS = 32
_FARTHEST_IN_SPACINGS = 3


def placeholders(xyz: np.ndarray, ends: np.ndarray, settings: ReaderSettings) -> np.ndarray:
    """Return an ``[n]`` mask of the points that are placeholders.

    Args:
        xyz: The ``[3, n]`` coordinates.
        ends: The ``[frames]`` row at which each frame ends.
        settings: The reader's settings, of which ``invalid`` and ``keep_origin`` apply.
    """
    x, y, z = xyz
    depths = z.astype(np.float32)
    found = np.zeros(len(z), bool)
    for saturated in _SATURATED_DEPTHS:
        if (there := depths == saturated).any():
            # If a frame also has larger z values, this one is an ordinary measurement.
            frames = np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))
            found |= there & ~np.isin(frames, frames[depths > saturated])
    rows = np.flatnonzero((x == y) & (y == z))
    if not len(rows):
        return found
    found[rows[np.isin(depths[rows], np.array(settings.invalid or [], np.float32))]] = True
    if settings.keep_origin:
        return found
    at_origin = rows[z[rows] == 0]
    found[at_origin] = True
    if settings.keep_origin is None:
        frames = np.searchsorted(ends, at_origin, side='right')
        _, firsts, counts = np.unique(frames, return_index=True, return_counts=True)
        for place in firsts[counts == 1]:
            frame = slice(ends[frames[place] - 1] if frames[place] else 0, ends[frames[place]])
            found[at_origin[place]] = not _surround_origin(xyz[:, frame].T)
    return found


def _surround_origin(points: np.ndarray) -> bool:
    """Whether the origin is about as close to ``[n, 3]`` points as they are to each other.

    That is true for a skeleton that was centred on a joint, but not for a beam without a return.
    """
    ranges = np.linalg.norm(points, axis=1)
    nearest = np.argsort(ranges)[1 : 1 + _NEIGHBOURS]
    nearest = nearest[np.isfinite(ranges[nearest])]
    if len(nearest) < 2:
        return False
    spacing = np.median(
        np.sort(scipy.spatial.distance.cdist(points[nearest], points[nearest]))[:, 1]
    )
    return bool(ranges[nearest[0]] <= _FARTHEST_IN_SPACINGS * spacing)
