"""Steps that imitate sensor faults, for measuring robustness and for augmentation.

They go after ``SamplePoints``. Lengths are fractions of the clip's RMS radius, which is the root
mean square distance of its points from their centroid. A strength therefore means the same in any
unit.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from fourdet.errors import FourdetError
from fourdet.labels import IGNORE_LABEL

from .clip_data import ClipData
from .points import draw_evenly
from .step import Step, register_step


def _check_strength(strength: Any) -> None:
    if np.shape(strength) not in ((), (2,)) or np.min(strength) < 0 or np.max(strength) >= 1:
        raise FourdetError(f'strength must be at least 0 and below 1, got {strength}.')


@register_step
class DropFrames(Step):
    """Drop frames at random. The remaining frames keep their timestamps.

    The step can go anywhere after the frame sampler, and shortens every per-frame field.

    Args:
        strength: The fraction of the frames to drop, at least 0 and below 1.

    Example:
        >>> step = DropFrames(strength=0.25)
    """

    def __init__(self, strength: float) -> None:
        _check_strength(strength)
        if np.ndim(strength):
            raise FourdetError(
                "DropFrames's strength must be one number and not a range, because all clips must "
                'have the same length.'
            )
        self.strength = strength

    def apply(self, clip: ClipData) -> None:
        length = len(clip.timestamps)
        count = max(1, round(length * (1 - self.strength)))
        clip.take_frames(np.sort(clip.rng.choice(length, count, replace=False)))


class PointCorruption(Step):
    """The base class of corruptions that change the points but keep their number.

    Args:
        strength: A number that is at least 0 and below 1, or a (low, high) range from which each
            clip draws one.
        probability: The probability that a clip is changed.
    """

    def __init__(self, strength: float | Sequence[float], probability: float = 1.0) -> None:
        _check_strength(strength)
        self.strengths, self.probability = np.broadcast_to(strength, 2), probability

    @abstractmethod
    def corrupt(self, clip: ClipData, strength: float, rng: np.random.Generator) -> None:
        """Assign the corrupted arrays to the clip's fields."""

    def apply(self, clip: ClipData) -> None:
        rng = clip.rng
        if rng.random() < self.probability:
            self.corrupt(clip, rng.uniform(*self.strengths), rng)


def _rms_radius(points: np.ndarray) -> float:
    return float(np.sqrt(sum(points[..., axis].var() for axis in range(3))))


@register_step
class AddNoise(PointCorruption):
    """Add Gaussian noise to each coordinate.

    The step goes after ``SamplePoints``, and changes ``points``.

    Args:
        strength: The standard deviation as a fraction of the clip's RMS radius, below 1. Give a
            (low, high) range to draw it for each clip.
        probability: The probability that a clip is changed.

    Example:
        >>> step = AddNoise(strength=(0, 0.1), probability=0.5)
    """

    def corrupt(self, clip: ClipData, strength: float, rng: np.random.Generator) -> None:
        points = clip.points
        noise = rng.standard_normal(points.shape, np.float32)
        clip.points = points + strength * _rms_radius(points) * noise


def _bounds(points: np.ndarray) -> np.ndarray:
    """The ``[2, 3]`` bounding box. Reducing one axis at a time is much faster in NumPy."""
    return np.array([(points[..., axis].min(), points[..., axis].max()) for axis in range(3)]).T


class PointMove(PointCorruption):
    """A corruption that moves a fraction of each frame's points into a box, and unlabels them."""

    @abstractmethod
    def region(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return the box as its ``[2, 3]`` lowest and highest corners."""

    def corrupt(self, clip: ClipData, strength: float, rng: np.random.Generator) -> None:
        points = clip.points.copy()
        low, high = self.region(points, rng)
        count = round(strength * points.shape[1])
        for position, frame in enumerate(points):
            places = rng.uniform(low, high, (count, 3))
            moved = rng.choice(len(frame), count, replace=False)
            frame[moved] = places
            if 'point_labels' in clip:
                clip.point_labels[position, moved] = IGNORE_LABEL
        clip.points = points


@register_step
class AddOutliers(PointMove):
    """Move some points to random positions within the clip's bounding box.

    The step goes after ``SamplePoints``, and changes ``points``. Moved points lose their
    ``point_labels``.

    Args:
        strength: The fraction of each frame's points to move, below 1. Give a (low, high) range to
            draw it for each clip.
        probability: The probability that a clip is changed.

    Example:
        >>> step = AddOutliers(strength=0.01)
    """

    def region(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return _bounds(points)


@register_step
class AddFloor(PointMove):
    """Move some points to a flat patch under the subject, to imitate a partly removed floor.

    The patch is the same in all frames, and extends up to the clip's RMS radius on each side. The
    step goes after ``SamplePoints``, and changes ``points``. Moved points lose their
    ``point_labels``.

    Args:
        strength: The fraction of each frame's points to move, below 1. Give a (low, high) range to
            draw it for each clip.
        probability: The probability that a clip is changed.
        down: The direction of the floor, such as ``'+y'`` for a depth camera, or ``'-z'``.

    Example:
        >>> step = AddFloor(strength=(0, 0.15), probability=0.3)
    """

    def __init__(
        self, strength: float | Sequence[float], probability: float = 1.0, down: str = '+y'
    ) -> None:
        super().__init__(strength, probability)
        if down not in ('+x', '-x', '+y', '-y', '+z', '-z'):
            raise FourdetError(f"down must be a sign and an axis, such as '+y', got {down!r}.")
        self.sign, self.axis = 1 if down[0] == '+' else -1, 'xyz'.index(down[1])

    def region(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        # Take the median of each frame's lowest point, since in some frames that is an outlier.
        lowest = (self.sign * points[..., self.axis]).argmax(axis=1)
        feet = np.median(points[np.arange(len(points)), lowest], axis=0)
        reach = _rms_radius(points) * rng.uniform(0.2, 1, (2, 3))
        reach[:, self.axis] *= 0.03
        return feet + reach * [[-1], [1]]


class PointLoss(PointCorruption):
    """A corruption that drops a fraction of each frame's points, and repeats others instead."""

    @abstractmethod
    def risk(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return a ``[T, N]`` score for each point. The points with the highest are dropped."""

    def corrupt(self, clip: ClipData, strength: float, rng: np.random.Generator) -> None:
        total = clip.points.shape[1]
        count = max(1, round(total * (1 - strength)))
        safest = self.risk(clip.points, rng).argsort(axis=1)
        kept = np.stack([order[draw_evenly(count, total, rng)] for order in safest])
        clip.take_points(kept)


@register_step
class ThinPoints(PointLoss):
    """Drop points uniformly at random.

    The step goes after ``SamplePoints``. It replaces the dropped points with copies of the others,
    in ``points`` and in any ``features`` and ``point_labels``.

    Args:
        strength: The fraction of each frame's points to drop, below 1. Give a (low, high) range to
            draw it for each clip.
        probability: The probability that a clip is changed.

    Example:
        >>> step = ThinPoints(strength=0.5)
    """

    def risk(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.random(points.shape[:2])


@register_step
class UnevenDensity(PointLoss):
    """Drop points with a probability that rises along one random direction.

    The step goes after ``SamplePoints``. It replaces the dropped points with copies of the others,
    in ``points`` and in any ``features`` and ``point_labels``.

    Args:
        strength: The fraction of each frame's points to drop, below 1. Give a (low, high) range to
            draw it for each clip.
        probability: The probability that a clip is changed.

    Example:
        >>> step = UnevenDensity(strength=0.5)
    """

    def risk(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        along = points @ rng.normal(size=3)
        # With Gumbel noise, the odds of keeping a point fall by a factor of e² per standard
        # deviation along the direction.
        return 2 * along / (along.std() or 1) - rng.gumbel(size=along.shape)


@register_step
class Occlude(PointLoss):
    """Drop the points nearest to one random spot on the subject, which is the same in all frames.

    The step goes after ``SamplePoints``. It replaces the dropped points with copies of the others,
    in ``points`` and in any ``features`` and ``point_labels``.

    Args:
        strength: The fraction of each frame's points to drop, below 1. Give a (low, high) range to
            draw it for each clip.
        probability: The probability that a clip is changed.

    Example:
        >>> step = Occlude(strength=0.25)
    """

    def risk(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        place = points[rng.integers(points.shape[0]), rng.integers(points.shape[1])]
        return -np.linalg.norm(points - place, axis=-1)


@register_step
class CropSide(PointLoss):
    """Drop the points at a random end of x, y or z, as if the subject had been cropped too tightly.

    The step goes after ``SamplePoints``. It replaces the dropped points with copies of the others,
    in ``points`` and in any ``features`` and ``point_labels``.

    Args:
        strength: The fraction of each frame's points to drop, below 1. Give a (low, high) range to
            draw it for each clip.
        probability: The probability that a clip is changed.

    Example:
        >>> step = CropSide(strength=(0, 0.15), probability=0.3)
    """

    def risk(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.choice([-1, 1]) * points[..., rng.integers(3)]
