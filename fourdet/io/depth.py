"""Converts depth images to point clouds."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

# Real principal points lie within this share of the image's width and height from its centre.
_FARTHEST_OFF_CENTRE = 0.12
_WIDEST_ANGLE, _TABULATED_ANGLES, _TANGENTIAL_ROUNDS = np.radians(85), 4096, 6


class Intrinsics(NamedTuple):
    """A pinhole camera's focal lengths and principal point, in pixels.

    Args:
        fx, fy: The focal lengths along the image's width and height.
        cx, cy: The column and the row that the optical axis goes through.

    Example:
        >>> points = depth_to_points(np.ones((480, 640)), Intrinsics(525, 525, 319.5, 239.5))
    """

    fx: float
    fy: float
    cx: float
    cy: float

    def fits(self, height: int, width: int) -> bool:
        """Whether the principal point is near the centre of an image of this size."""
        return all(
            abs(point + 0.5 - size / 2) <= _FARTHEST_OFF_CENTRE * size + 0.5
            for point, size in ((self.cx, width), (self.cy, height))
        )

    def unproject(self, columns: np.ndarray, rows: np.ndarray, depths: np.ndarray) -> np.ndarray:
        """Convert ``[n]`` pixel positions and their depths to ``[n, 3]`` points."""
        z = depths.astype(np.float64)
        x, y = (columns - self.cx) * z / self.fx, (rows - self.cy) * z / self.fy
        return np.stack([x, y, z], axis=1).astype(np.float32)


def depth_to_points(depth: np.ndarray, camera: Intrinsics) -> np.ndarray:
    """Convert an ``[H, W]`` depth image to ``[n, 3]`` points, skipping pixels with no depth.

    The points are in the same unit as the depths. x points right, y down and z away from the
    camera.
    """
    rows, columns = np.divmod(np.flatnonzero(depth > 0), depth.shape[1])
    return camera.unproject(columns, rows, depth[rows, columns])


class Lens(NamedTuple):
    """A camera's calibration, as a file states it.

    Attributes:
        camera: The intrinsics.
        distortion: OpenCV's coefficients k1, k2, p1, p2, k3, k4, k5 and k6, or the first few of
            them. A fisheye lens has k1 to k4.
        fisheye: Whether the coefficients are those of the equidistant (Kannala-Brandt) model.
    """

    camera: Intrinsics
    distortion: tuple[float, ...] = ()
    fisheye: bool = False

    def points(self, depth: np.ndarray) -> np.ndarray:
        """Convert an ``[H, W]`` depth image like :func:`depth_to_points`, undoing the distortion.

        x and y are NaN for a pixel that lies outside the calibrated field of view.
        """
        if not (self.fisheye or any(self.distortion)):
            return depth_to_points(depth, self.camera)
        pixels = np.flatnonzero(depth > 0)
        return _rays(self, depth.shape)[pixels] * depth.ravel()[pixels, None].astype(np.float32)


@lru_cache(maxsize=4)
def _rays(lens: Lens, shape: tuple[int, int]) -> np.ndarray:
    """Return the ``[H * W, 3]`` points that the pixels show at a depth of 1."""
    coefficients = [*lens.distortion, *[0.0] * 8][:8]
    # Tabulate how far from the optical axis a ray is seen, and look each pixel up in that table.
    angles = np.linspace(0, _WIDEST_ANGLE, _TABULATED_ANGLES)
    radii, p1, p2 = np.tan(angles), 0.0, 0.0
    if lens.fisheye:
        seen = angles * np.polyval([*coefficients[3::-1], 1], angles**2)
    else:
        k1, k2, p1, p2, k3, k4, k5, k6 = coefficients
        seen = radii * np.polyval([k3, k2, k1, 1], radii**2) / np.polyval([k6, k5, k4, 1], radii**2)
    # The polynomials may turn back beyond the field of view for which they were fitted.
    count = 1 + np.append(np.diff(seen) > 0, False).argmin()
    rows, columns = np.indices(shape).reshape(2, -1)
    x, y = seen_x, seen_y = lens.camera.unproject(columns, rows, np.ones(len(rows))).T[:2]
    # The tangential terms depend on the ray, but they are small, so a few rounds settle them.
    for _ in range(_TANGENTIAL_ROUNDS if p1 or p2 else 1):
        squared = x * x + y * y
        radial_x = seen_x - 2 * p1 * x * y - p2 * (squared + 2 * x * x)
        radial_y = seen_y - 2 * p2 * x * y - p1 * (squared + 2 * y * y)
        radius = np.maximum(np.hypot(radial_x, radial_y), 1e-12)
        stretch = np.interp(radius, seen[:count], radii[:count], right=np.nan) / radius
        x, y = radial_x * stretch, radial_y * stretch
    return np.stack([x, y, np.ones_like(x)], axis=1).astype(np.float32)


def roughness(values: np.ndarray) -> float:
    """Return the median relative change between neighbours among ``[n]`` values above 0.

    It is close to 0 along the rows of a depth image, unless the bytes were read as the wrong type.
    It is infinite if no two neighbours are above 0.
    """
    with np.errstate(all='ignore'):
        values = values.astype(np.float64)
        lower, upper = np.minimum(values[1:], values[:-1]), np.maximum(values[1:], values[:-1])
        changes = (1 - lower / upper)[(lower > 0) & (upper < np.inf)]
    return float(np.median(changes)) if len(changes) else np.inf
