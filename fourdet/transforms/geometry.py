"""Steps that move ``points`` ``[T, N, 3]``, with one random draw for a whole clip.

Scaling, turning and mirroring are about the clip's ``center`` if it has one, else the origin.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fourdet.errors import FourdetError

from .clip_data import ClipData
from .step import Step, register_step

_SPREADS: dict[Any, Any] = {'std': np.std, 'half-range': lambda values: np.ptp(values) / 2}


def _along_rows(vector: np.ndarray, points: np.ndarray) -> np.ndarray:
    """A ``[3]`` vector as ``[N, 3]``. NumPy broadcasts slowly along so short an axis."""
    return vector.astype(np.float32)[None].repeat(points.shape[1], 0)


def _either_way(limits: np.ndarray, rng: np.random.Generator) -> list[float]:
    """A uniform draw within ± each limit. NumPy is slower to check an array of limits."""
    return [rng.uniform(-limit, limit) for limit in limits.tolist()]


def _rotation(degrees: Sequence[float]) -> np.ndarray:
    """``[3, 3]``, about x, then y, then z. SciPy gives the same bits in ten times as long."""
    halves = [math.radians(angle) / 2 for angle in degrees]
    (sx, sy, sz), (cx, cy, cz) = map(math.sin, halves), map(math.cos, halves)
    x, y, z, w = cy * sx, sy * cx, -sy * sx, cy * cx  # The quaternion of the first two turns.
    x, y, z, w = cz * x - sz * y, cz * y + sz * x, cz * z + sz * w, cz * w - sz * z
    return np.array(
        [
            [x * x - y * y - z * z + w * w, 2 * (x * y - z * w), 2 * (x * z + y * w)],
            [2 * (x * y + z * w), -x * x + y * y - z * z + w * w, 2 * (y * z - x * w)],
            [2 * (x * z - y * w), 2 * (y * z + x * w), -x * x - y * y + z * z + w * w],
        ]
    )


def _shift(clip: ClipData, shift: np.ndarray) -> None:
    clip.points = clip.points + _along_rows(shift, clip.points)
    if 'center' in clip:
        clip.center = clip.center + shift


def _about_center(clip: ClipData, matrix: np.ndarray) -> None:
    """Apply a ``[3, 3]`` matrix about the clip's ``center``, or else about the origin."""
    points = clip.points
    turned = points.reshape(-1, 3) @ np.ascontiguousarray(matrix.T, np.float32)
    clip.points = turned.reshape(points.shape)
    if 'center' in clip:
        clip.points += _along_rows(clip.center - matrix @ clip.center, clip.points)


@register_step
class NormalizePoints(Step):
    """Bring coordinates to the scale that the model's radius is meant for.

    Args:
        unit: The length that becomes 1, or one for each of x, y, z. An axis may instead take
            the clip's own ``'std'`` or ``'half-range'``. None takes the distance of the clip's
            farthest point.
        center: First subtract the whole clip's centroid, which keeps its motion.

    Example:
        >>> step = NormalizePoints(unit=300, center=True)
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
        self.centers_points = center
        if unit is None:
            self.divides_by = 'clip'
        elif isinstance(unit, Sequence):
            self.divides_by = tuple(unit)
        else:
            self.divides_by, self.length_arguments = unit, ('unit',)

    def apply(self, clip: ClipData) -> None:
        if self.center:
            rows = clip.points.reshape(-1, 3).astype(np.float64)
            _shift(clip, np.ones(len(rows)) @ rows / -len(rows))
        points = clip.points
        if self.units is None:
            units = np.full(3, np.linalg.norm(points, axis=-1).max())
        else:
            axes = enumerate(self.units)
            units = np.array([_SPREADS[u](points[..., i]) if u in _SPREADS else u for i, u in axes])
        units = np.where(units > 0, units, 1)
        clip.points = points / _along_rows(units, points)
        if 'center' in clip:
            clip.center = clip.center / units


@register_step
class NormalizeSubject(Step):
    """Centre the subject and bring it to a standard size, so that no unit of length is needed.

    The size is the median distance of the points from the middle of their frame. It depends little
    on stray points, on the view, or on how far the subject travels. A standing person becomes about
    4.5 tall.

    Example:
        >>> step = NormalizeSubject()
    """

    centers_points = True
    divides_by = 'subject'

    def apply(self, clip: ClipData) -> None:
        by_axis = np.ascontiguousarray(clip.points.transpose(2, 0, 1))
        # The mean of the middle half is steadier than the median, and as blind to stray points.
        quarter = by_axis.shape[2] // 4
        middles = np.sort(by_axis)[..., quarter : by_axis.shape[2] - quarter].mean(axis=2)
        squares = np.square(by_axis - middles[..., None]).sum(axis=0).ravel()
        size = math.sqrt(np.partition(squares, len(squares) // 2)[len(squares) // 2]) or 1.0
        _shift(clip, -middles.mean(axis=1))
        clip.points = clip.points / np.float32(size)
        if 'center' in clip:
            clip.center = clip.center / size


@register_step
class RandomScale(Step):
    """Scale the clip by a random factor.

    Args:
        low, high: The range of the factor.
        per_axis: Draw a factor for each axis, and not one for all.

    Example:
        >>> step = RandomScale(low=0.8, high=1.2)
    """

    def __init__(self, low: float = 0.9, high: float = 1.1, per_axis: bool = True) -> None:
        self.low, self.high, self.per_axis = low, high, per_axis

    def apply(self, clip: ClipData) -> None:
        factors = clip.rng.uniform(self.low, self.high, 3 if self.per_axis else 1)
        if 'center' in clip:
            _about_center(clip, np.eye(3) * factors)
        else:  # The same, and faster than a matrix product.
            clip.points = clip.points * _along_rows(np.ones(3) * factors, clip.points)


@register_step
class RandomRotate(Step):
    """Rotate the clip about the x, y and z axes, in that order.

    Args:
        degrees: The largest angle, either way, about each axis.

    Example:
        >>> step = RandomRotate(degrees=(0, 30, 0))
    """

    def __init__(self, degrees: Sequence[float]) -> None:
        if np.shape(degrees) != (3,):
            raise FourdetError(f'degrees must give one angle for each of x, y, z, got {degrees}.')
        self.degrees = np.array(degrees)

    def apply(self, clip: ClipData) -> None:
        _about_center(clip, _rotation(_either_way(self.degrees, clip.rng)))


@register_step
class RandomShear(Step):
    """Shear the clip at random.

    Args:
        amount: Each coordinate gains up to ± this times each of the other two.

    Example:
        >>> step = RandomShear(amount=0.2)
    """

    def __init__(self, amount: float) -> None:
        self.amount = amount

    def apply(self, clip: ClipData) -> None:
        matrix = clip.rng.uniform(-self.amount, self.amount, (3, 3))
        np.fill_diagonal(matrix, 1)
        _about_center(clip, matrix)


@register_step
class RandomBend(Step):
    """Elastic deformation by a few random waves, as if another person made the motion.

    Args:
        distance: The typical shift along each axis, as a root mean square.
        extent: Points much closer than this move together.
        drift: How far the waves typically travel from the first frame to the last, in radians.
            With 0, all frames are bent alike.

    Example:
        >>> step = RandomBend(distance=0.1, extent=0.5)
    """

    _WAVES = 4

    def __init__(self, distance: float, extent: float, drift: float = 2.0) -> None:
        if not extent > 0:
            raise FourdetError(f'extent must be above 0, got {extent}.')
        self.distance, self.extent, self.drift = distance, extent, drift

    def apply(self, clip: ClipData) -> None:
        points, rng, waves = clip.points, clip.rng, self._WAVES
        frequencies = rng.standard_normal((3, waves), np.float32) / self.extent
        # A sine's mean square is a half.
        shifts = rng.standard_normal((waves, 3), np.float32) * self.distance * (2 / waves) ** 0.5
        progress = np.linspace(0, 1, len(points))[:, None, None]
        phases = rng.uniform(0, 2 * np.pi, waves) + progress * rng.normal(size=waves) * self.drift
        clip.points = points + np.sin(points @ frequencies + phases.astype('f4')) @ shifts


@register_step
class RandomFlip(Step):
    """Mirror the clip at random.

    Args:
        axis: The coordinate that changes sign: 0, 1 or 2, for x, y or z.
        probability: The share of clips that are mirrored.

    Example:
        >>> step = RandomFlip(axis=0, probability=0.5)
    """

    def __init__(self, axis: int = 0, probability: float = 0.5) -> None:
        if axis not in (0, 1, 2):
            raise FourdetError(f'axis must be 0, 1 or 2, got {axis!r}.')
        self.matrix, self.probability = np.diag(np.where(np.arange(3) == axis, -1, 1)), probability

    def apply(self, clip: ClipData) -> None:
        if clip.rng.random() < self.probability:
            _about_center(clip, self.matrix)


@register_step
class RandomShift(Step):
    """Translate the clip at random.

    Args:
        distance: The largest shift, either way: one number, or one for each of x, y, z.

    Example:
        >>> step = RandomShift(distance=(0.2, 0, 0.2))
    """

    def __init__(self, distance: float | Sequence[float]) -> None:
        self.distance = np.broadcast_to(distance, 3)

    def apply(self, clip: ClipData) -> None:
        _shift(clip, np.array(_either_way(self.distance, clip.rng)))
