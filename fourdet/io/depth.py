"""Converts depth images to point clouds."""

from typing import NamedTuple

import numpy as np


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
