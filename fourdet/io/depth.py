"""Depth images as point clouds."""

from typing import NamedTuple

import numpy as np


class Intrinsics(NamedTuple):
    """A pinhole camera's focal lengths and principal point, in pixels."""

    fx: float
    fy: float
    cx: float
    cy: float


def depth_to_points(depth: np.ndarray, camera: Intrinsics) -> np.ndarray:
    """An ``[H, W]`` image's pixels of depth above 0, as ``[n, 3]`` points in the depth's unit.

    x points right, y down and z away from the camera.
    """
    rows, columns = np.divmod(np.flatnonzero(depth > 0), depth.shape[1])
    z = depth[rows, columns].astype(np.float64)
    x = (columns - camera.cx) * z / camera.fx
    y = (rows - camera.cy) * z / camera.fy
    return np.stack([x, y, z], axis=1).astype(np.float32)
