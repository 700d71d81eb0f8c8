"""Steps that move ``points`` ``[T, N, 3]``, with one random draw for a whole clip.

Scaling, turning and mirroring are about the clip's ``center`` if it has one, else the origin.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from fourdet.errors import FourdetError
from fourdet.registry import TRANSFORMS

_SPREADS: dict[Any, Any] = {'std': np.std, 'half-range': lambda values: np.ptp(values) / 2}


def _along_rows(vector: np.ndarray, points: np.ndarray) -> np.ndarray:
    """A ``[3]`` vector as ``[N, 3]``. NumPy broadcasts slowly along so short an axis."""
    return np.tile(vector.astype(np.float32), (points.shape[1], 1))


def _shift(results: dict[str, Any], shift: np.ndarray) -> dict[str, Any]:
    results['points'] = results['points'] + _along_rows(shift, results['points'])
    if 'center' in results:
        results['center'] = results['center'] + shift
    return results


def _about_center(results: dict[str, Any], matrix: np.ndarray) -> dict[str, Any]:
    """Apply a ``[3, 3]`` matrix about the clip's ``center``, or else about the origin."""
    points = results['points'] @ np.ascontiguousarray(matrix.T, np.float32)
    if 'center' in results:
        points += _along_rows(results['center'] - matrix @ results['center'], points)
    results['points'] = points
    return results


@TRANSFORMS.register_module()
class NormalizePoints:
    """Bring coordinates to the scale that the model's radius is meant for.

    Args:
        unit: The length that becomes 1, or one for each of x, y, z. An axis may instead take
            the clip's own ``'std'`` or ``'half-range'``. None takes the distance of the clip's
            farthest point.
        center: First subtract the whole clip's centroid, which keeps its motion.
    """

    def __init__(
        self, unit: float | Sequence[float | str] | None = None, center: bool = True
    ) -> None:
        units: Any = unit if isinstance(unit, list | tuple) else [unit] * 3
        valid = [u in _SPREADS if isinstance(u, str) else u is not None and u > 0 for u in units]
        if unit is not None and valid != [True] * 3:
            raise FourdetError(
                f'unit must be one or three numbers above 0, or of {list(_SPREADS)}, got {unit}.'
            )
        self.units, self.center = None if unit is None else units, center

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        if self.center:
            centroid = [results['points'][..., axis].mean(dtype=np.float64) for axis in range(3)]
            _shift(results, -np.array(centroid))
        points = results['points']
        if self.units is None:
            units = np.full(3, np.linalg.norm(points, axis=-1).max())
        else:
            axes = enumerate(self.units)
            units = np.array([_SPREADS[u](points[..., i]) if u in _SPREADS else u for i, u in axes])
        units = np.where(units > 0, units, 1)
        results['points'] = points / _along_rows(units, points)
        if 'center' in results:
            results['center'] = results['center'] / units
        return results


@TRANSFORMS.register_module()
class RandomScale:
    """Scale by a factor in ``[low, high]``, drawn for each axis or for all."""

    def __init__(self, low: float = 0.9, high: float = 1.1, per_axis: bool = True) -> None:
        self.low, self.high, self.per_axis = low, high, per_axis

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        factors = results['rng'].uniform(self.low, self.high, 3 if self.per_axis else 1)
        return _about_center(results, np.eye(3) * factors)


@TRANSFORMS.register_module()
class RandomRotate:
    """Turn about the x, y and z axes, in that order, each by up to ± its ``degrees``."""

    def __init__(self, degrees: Sequence[float]) -> None:
        if np.shape(degrees) != (3,):
            raise FourdetError(f'degrees must give one angle for each of x, y, z, got {degrees}.')
        self.degrees = np.array(degrees)

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        angles = results['rng'].uniform(-self.degrees, self.degrees)
        return _about_center(results, Rotation.from_euler('xyz', angles, degrees=True).as_matrix())


@TRANSFORMS.register_module()
class RandomShear:
    """Slant: add to each coordinate up to ± ``amount`` times each of the other two."""

    def __init__(self, amount: float) -> None:
        self.amount = amount

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        matrix = results['rng'].uniform(-self.amount, self.amount, (3, 3))
        np.fill_diagonal(matrix, 1)
        return _about_center(results, matrix)


@TRANSFORMS.register_module()
class RandomBend:
    """Bend space by a few random waves, as if another person made the motion.

    Args:
        distance: The typical shift along each axis, as a root mean square.
        extent: Points much closer than this move together.
        drift: How far the waves typically travel from the first frame to the last, in radians.
            With 0, all frames are bent alike.
    """

    _WAVES = 4

    def __init__(self, distance: float, extent: float, drift: float = 2.0) -> None:
        if not extent > 0:
            raise FourdetError(f'extent must be above 0, got {extent}.')
        self.distance, self.extent, self.drift = distance, extent, drift

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        points, rng, waves = results['points'], results['rng'], self._WAVES
        frequencies = rng.standard_normal((3, waves), np.float32) / self.extent
        # A sine's mean square is a half.
        shifts = rng.standard_normal((waves, 3), np.float32) * self.distance * (2 / waves) ** 0.5
        progress = np.linspace(0, 1, len(points))[:, None, None]
        phases = rng.uniform(0, 2 * np.pi, waves) + progress * rng.normal(size=waves) * self.drift
        results['points'] = points + np.sin(points @ frequencies + phases.astype('f4')) @ shifts
        return results


@TRANSFORMS.register_module()
class RandomFlip:
    """Mirror the share ``probability`` of the clips along ``axis``: 0, 1 or 2, for x, y or z."""

    def __init__(self, axis: int = 0, probability: float = 0.5) -> None:
        if axis not in (0, 1, 2):
            raise FourdetError(f'axis must be 0, 1 or 2, got {axis!r}.')
        self.matrix, self.probability = np.diag(np.where(np.arange(3) == axis, -1, 1)), probability

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        flips = results['rng'].random() < self.probability
        return _about_center(results, self.matrix) if flips else results


@TRANSFORMS.register_module()
class RandomShift:
    """Move by up to ± ``distance`` along each axis: one number, or one for each of x, y, z."""

    def __init__(self, distance: float | Sequence[float]) -> None:
        self.distance = np.broadcast_to(distance, 3)

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        return _shift(results, results['rng'].uniform(-self.distance, self.distance))
