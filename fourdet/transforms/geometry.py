"""Steps that move ``points`` ``[T, N, 3]``, all frames of a clip alike."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from fourdet.errors import FourdetError
from fourdet.registry import TRANSFORMS


def _along_rows(vector: np.ndarray, points: np.ndarray) -> np.ndarray:
    """A ``[3]`` vector as ``[N, 3]``. NumPy broadcasts slowly along so short an axis."""
    return np.tile(vector.astype(np.float32), (points.shape[1], 1))


@TRANSFORMS.register_module()
class NormalizePoints:
    """Bring coordinates to the scale that the model's radius is meant for.

    Args:
        unit: The length that becomes 1, or one for each of x, y, z. None takes the distance of
            the clip's farthest point.
        center: First subtract the whole clip's centroid, which keeps its motion.
    """

    def __init__(self, unit: float | Sequence[float] | None = None, center: bool = True) -> None:
        if unit is not None and (np.shape(unit) not in ((), (3,)) or np.min(unit) <= 0):
            raise FourdetError(f'unit must be one or three numbers above 0, got {unit}.')
        self.unit, self.center = unit, center

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        points = results['points']
        if self.center:
            centroid = [points[..., axis].mean(dtype=np.float64) for axis in range(3)]
            points = points - _along_rows(np.array(centroid), points)
        unit = self.unit or np.linalg.norm(points, axis=-1).max() or 1.0
        results['points'] = points / _along_rows(np.broadcast_to(unit, 3), points)
        return results


@TRANSFORMS.register_module()
class RandomScale:
    """Scale about the origin by a factor in ``[low, high]``, drawn for each axis or for all."""

    def __init__(self, low: float = 0.9, high: float = 1.1, per_axis: bool = True) -> None:
        self.low, self.high, self.per_axis = low, high, per_axis

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        factors = results['rng'].uniform(self.low, self.high, 3 if self.per_axis else 1)
        results['points'] = results['points'] * _along_rows(factors, results['points'])
        return results


@TRANSFORMS.register_module()
class RandomRotate:
    """Turn about the x, y and z axes, in that order, each by up to ± its ``degrees``."""

    def __init__(self, degrees: Sequence[float]) -> None:
        if np.shape(degrees) != (3,):
            raise FourdetError(f'degrees must give one angle for each of x, y, z, got {degrees}.')
        self.degrees = np.array(degrees)

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        angles = results['rng'].uniform(-self.degrees, self.degrees)
        matrix = Rotation.from_euler('xyz', angles, degrees=True).as_matrix()
        results['points'] = results['points'] @ np.ascontiguousarray(matrix.T, np.float32)
        return results


@TRANSFORMS.register_module()
class RandomShift:
    """Move by up to ± ``distance`` along each axis: one number, or one for each of x, y, z."""

    def __init__(self, distance: float | Sequence[float]) -> None:
        self.distance = np.broadcast_to(distance, 3)

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        shift = results['rng'].uniform(-self.distance, self.distance)
        results['points'] = results['points'] + _along_rows(shift, results['points'])
        return results
