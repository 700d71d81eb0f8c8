"""Finds the cells that moved: those that are occupied in one frame and empty in others.

A cell only counts as empty if the sensor saw through it. A cell that was merely hidden, such as the
wall behind a person, has not moved.
"""

import numpy as np
import scipy

from .cells import View, principal_axes

# A pixel of a range image is as wide as one cell at the view's distance, within these limits.
_PIXELS_PER_RADIAN = 8, 128
# A surface counts as behind another if it is farther by this many cells, and by this fraction of
# its range.
_MIN_DEPTH_GAP, _DEPTH_GAP_PER_RANGE = 1.5, 0.03
# A pixel without a return counts as free space if this fraction of the pixels around it have no
# return either. They are counted in a square window of this width.
_OPEN_FRACTION, _OPEN_WINDOW = 0.4, 15
# If more than this fraction of the cells are hidden behind others, the cloud cannot be a single
# view from the sensor, and visibility is not tested.
_MAX_HIDDEN_FRACTION = 0.3
# A cell is vacated in a frame if its support falls to this fraction of its peak. The peak must be
# at least this many points, since fewer could vanish by chance.
_VACATED_FRACTION, _MIN_PEAK_SUPPORT = 0.05, 12


class RangeImages:
    """One range image per key frame, which records how far the sensor saw in each direction.

    Args:
        centroids: ``[m, 3]`` the centroids of the cells.
        solid: ``[m, frames]`` whether each cell held a surface in each frame.
        view: The scale of the sensor's view.
    """

    def __init__(self, centroids: np.ndarray, solid: np.ndarray, view: View) -> None:
        self._pixels_per_radian = np.clip(view.distance, *_PIXELS_PER_RADIAN)
        # The images use latitude and longitude. Put the poles where there are the fewest points,
        # and the seam behind the sensor.
        rays = centroids / np.maximum(np.linalg.norm(centroids, axis=1, keepdims=True), 1e-9)
        pole, side, ahead = principal_axes(np.concatenate([rays, -rays]))[1]
        self._axes = np.stack([pole, side, ahead if (rays @ ahead).sum() >= 0 else -ahead])
        pixels, ranges = self._project(centroids)
        self._corner = pixels.min(axis=0) - _OPEN_WINDOW // 2
        self._shape = tuple(pixels.max(axis=0) - self._corner + _OPEN_WINDOW // 2 + 1)
        indices = self._flat_indices(pixels)
        cell, frame = np.nonzero(solid)
        frames = solid.shape[1]
        nearest = np.full(np.prod(self._shape) * frames, np.inf, np.float32)
        np.minimum.at(nearest, indices[cell] * frames + frame, ranges[cell])
        images = nearest.reshape(*self._shape, frames)
        cover = scipy.ndimage.maximum_filter(images[..., frames // 2], 3).ravel()[indices]
        covered = (cover < ranges - 2 * _depth_gap(ranges))[solid[:, frames // 2]]
        self._is_one_view = covered.sum() <= _MAX_HIDDEN_FRACTION * len(covered)
        # Take the minimum over neighbouring pixels, so that the edges of shadows count as hidden.
        images = scipy.ndimage.minimum_filter(images, (3, 3, 1))
        self._nearest = images.reshape(-1, frames)
        no_return = np.isinf(images).mean(axis=2)
        self._is_open = (
            scipy.ndimage.uniform_filter(no_return, _OPEN_WINDOW).ravel() > _OPEN_FRACTION
        )

    def seen_through(self, centroids: np.ndarray) -> np.ndarray:
        """``[n, frames]`` whether the sensor saw past each of the ``[n, 3]`` positions."""
        if not self._is_one_view:
            return np.ones((len(centroids), self._nearest.shape[1]), bool)
        pixels, ranges = self._project(centroids)
        indices = self._flat_indices(pixels)
        nearest = self._nearest[indices]
        # A small hole in a surface is a sensor dropout, and does not mean that the space is free.
        trusted = np.isfinite(nearest) | self._is_open[indices, None]
        return trusted & (nearest > (ranges + _depth_gap(ranges))[:, None])

    def _project(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the ``[n, 2]`` pixels and the ``[n]`` ranges of ``[n, 3]`` points."""
        pole, side, ahead = self._axes @ points.T
        angles = np.stack(
            [np.arctan2(pole, np.hypot(side, ahead)), np.arctan2(side, ahead)], axis=1
        )
        ranges = np.linalg.norm(points, axis=1).astype(np.float32)
        return np.floor(angles * self._pixels_per_radian).astype(np.intp), ranges

    def _flat_indices(self, pixels: np.ndarray) -> np.ndarray:
        return np.ravel_multi_index(tuple((pixels - self._corner).T), self._shape, mode='clip')


def find_moved(
    centroids: np.ndarray, support: np.ndarray, solid: np.ndarray, images: RangeImages
) -> np.ndarray:
    """Return an ``[m]`` mask of the cells that were occupied in some frames and free in others.

    Args:
        centroids: ``[m, 3]`` the centroids of the cells.
        support: ``[m, frames]`` the number of points in and around each cell.
        solid: ``[m, frames]`` whether each cell held a surface.
        images: The range images of the same frames.
    """
    fullest = (support * solid).max(axis=1, keepdims=True)
    vacated = (support <= _VACATED_FRACTION * fullest) & (fullest >= _MIN_PEAK_SUPPORT)
    changed = np.flatnonzero(vacated.any(axis=1))
    times_free = (vacated[changed] & images.seen_through(centroids[changed])).sum(axis=1)
    moved = np.zeros(len(centroids), bool)
    moved[changed] = times_free >= (2 if solid.shape[1] > 3 else 1)
    return moved


def _depth_gap(ranges: np.ndarray) -> np.ndarray:
    return np.maximum(_MIN_DEPTH_GAP, _DEPTH_GAP_PER_RANGE * ranges)
