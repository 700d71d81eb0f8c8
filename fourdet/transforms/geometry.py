"""Steps that normalise or augment the ``[T, N, 3]`` coordinates of a clip.

They go after ``SamplePoints``, and apply the same random transform to all frames. Scaling, rotation
and mirroring are about the clip's ``center`` if it has one, and otherwise about the origin.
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
    """Repeat a ``[3]`` vector to ``[N, 3]``, since NumPy is slow to broadcast so short an axis."""
    return vector.astype(np.float32)[None].repeat(points.shape[1], 0)


def _symmetric_uniform(limits: np.ndarray, rng: np.random.Generator) -> list[float]:
    """Draw uniformly between -limit and limit for each limit. One array call would be slower."""
    return [rng.uniform(-limit, limit) for limit in limits.tolist()]


def _rotation(degrees: Sequence[float]) -> np.ndarray:
    """The ``[3, 3]`` rotation about x, then y, then z. SciPy gives the same, ten times slower."""
    halves = [math.radians(angle) / 2 for angle in degrees]
    (sx, sy, sz), (cx, cy, cz) = map(math.sin, halves), map(math.cos, halves)
    x, y, z, w = cy * sx, sy * cx, -sy * sx, cy * cx  # The quaternion of the first two rotations.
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
    """Apply a ``[3, 3]`` matrix about the clip's ``center``, or the origin if it has none."""
    points = clip.points
    turned = points.reshape(-1, 3) @ np.ascontiguousarray(matrix.T, np.float32)
    clip.points = turned.reshape(points.shape)
    if 'center' in clip:
        clip.points += _along_rows(clip.center - matrix @ clip.center, clip.points)


@register_step
class NormalizePoints(Step):
    """Centre the clip and divide its coordinates by a length, to suit the model's radius.

    The step goes after ``SamplePoints``, and changes ``points`` and any ``center``.

    Args:
        unit: The length to divide by, or a list with one for each of x, y and z. In the list,
            ``'std'`` and ``'half-range'`` stand for the clip's own spread along that axis. With
            None, the clip is scaled so that its farthest point is at distance 1.
        center: First subtract the centroid of the whole clip. Motion between frames is preserved.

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
                'unit must be a number above 0, or a list of three entries that are each such a '
                f'number or one of {list(_SPREADS)}, got {unit}.'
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
    """Centre the subject and scale it to a standard size, so that the data's unit does not matter.

    The size is measured as the median distance of the points from the middle of their frame. This
    measure is hardly affected by stray points, the viewing angle, or how far the subject travels. A
    standing person ends up about 4.5 units tall. The step goes after ``SamplePoints``, and changes
    ``points`` and any ``center``.

    Example:
        >>> step = NormalizeSubject()
    """

    centers_points = True
    divides_by = 'subject'

    def apply(self, clip: ClipData) -> None:
        by_axis = np.ascontiguousarray(clip.points.transpose(2, 0, 1))
        # The interquartile mean is less noisy than the median, and also ignores stray points.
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

    The step goes after ``SamplePoints``, and scales ``points`` about the clip's ``center`` or the
    origin.

    Args:
        low: The smallest factor.
        high: The largest factor.
        per_axis: Draw a separate factor for each axis, instead of one for all three.

    Example:
        >>> step = RandomScale(low=0.8, high=1.2)
    """

    def __init__(self, low: float = 0.9, high: float = 1.1, per_axis: bool = True) -> None:
        self.low, self.high, self.per_axis = low, high, per_axis

    def apply(self, clip: ClipData) -> None:
        factors = clip.rng.uniform(self.low, self.high, 3 if self.per_axis else 1)
        if 'center' in clip:
            _about_center(clip, np.eye(3) * factors)
        else:  # This gives the same result faster than a matrix product.
            clip.points = clip.points * _along_rows(np.ones(3) * factors, clip.points)


@register_step
class RandomRotate(Step):
    """Rotate the clip by random angles about the x, y and z axes, in that order.

    The step goes after ``SamplePoints``, and rotates ``points`` about the clip's ``center`` or the
    origin.

    Args:
        degrees: The largest angle about each axis, in either direction.

    Example:
        >>> step = RandomRotate(degrees=(0, 30, 0))
    """

    def __init__(self, degrees: Sequence[float]) -> None:
        if np.shape(degrees) != (3,):
            raise FourdetError(f'degrees must give one angle for each of x, y, z, got {degrees}.')
        self.degrees = np.array(degrees)

    def apply(self, clip: ClipData) -> None:
        _about_center(clip, _rotation(_symmetric_uniform(self.degrees, clip.rng)))


@register_step
class RandomShear(Step):
    """Shear the clip at random.

    The step goes after ``SamplePoints``, and shears ``points`` about the clip's ``center`` or the
    origin.

    Args:
        amount: The largest absolute value of the off-diagonal entries of the shear matrix.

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
    """Deform the clip smoothly with a few random sine waves, to imitate another person's motion.

    The step goes after ``SamplePoints``, and changes ``points``.

    Args:
        distance: The root mean square displacement along each axis.
        extent: The length scale of the deformation. Points that are much closer together than this
            move together.
        drift: The typical change in a wave's phase from the first frame to the last, in radians.
            With 0, all frames are deformed in the same way.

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
        # The factor 2 makes up for the mean square of a sine, which is 1/2.
        shifts = rng.standard_normal((waves, 3), np.float32) * self.distance * (2 / waves) ** 0.5
        progress = np.linspace(0, 1, len(points))[:, None, None]
        phases = rng.uniform(0, 2 * np.pi, waves) + progress * rng.normal(size=waves) * self.drift
        clip.points = points + np.sin(points @ frequencies + phases.astype('f4')) @ shifts


@register_step
class RandomFlip(Step):
    """Mirror the clip at random.

    The step goes after ``SamplePoints``, and mirrors ``points`` about the clip's ``center`` or the
    origin.

    Args:
        axis: The coordinate that changes sign: 0, 1 or 2 for x, y or z.
        probability: The probability that a clip is mirrored.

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
    """Translate the clip by a random offset.

    The step goes after ``SamplePoints``, and moves ``points`` and any ``center``.

    Args:
        distance: The largest offset in either direction, as one number or as one for each of x, y
            and z.

    Example:
        >>> step = RandomShift(distance=(0.2, 0, 0.2))
    """

    def __init__(self, distance: float | Sequence[float]) -> None:
        self.distance = np.broadcast_to(distance, 3)

    def apply(self, clip: ClipData) -> None:
        _shift(clip, np.array(_symmetric_uniform(self.distance, clip.rng)))
