"""What real sensors do to a clip: for measuring robustness, and as augmentation.

They go after ``SamplePoints``. Lengths are shares of the clip's size, the RMS distance of its
points from their centroid, so a strength means the same in any unit.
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


def _check_share(strength: Any) -> None:
    if np.shape(strength) not in ((), (2,)) or np.min(strength) < 0 or np.max(strength) >= 1:
        raise FourdetError(f'strength must be at least 0 and below 1, got {strength}.')


@register_step
class DropFrames(Step):
    """Drop frames at random. The others keep their timestamps.

    Args:
        strength: The share of the frames to drop, from 0 to below 1.

    Example:
        >>> step = DropFrames(strength=0.25)
    """

    def __init__(self, strength: float) -> None:
        _check_share(strength)
        if np.ndim(strength):
            raise FourdetError('DropFrames takes one strength, so that clips keep one length.')
        self.strength = strength

    def apply(self, clip: ClipData) -> None:
        length = len(clip.timestamps)
        count = max(1, round(length * (1 - self.strength)))
        clip.take_frames(np.sort(clip.rng.choice(length, count, replace=False)))


class PointCorruption(Step):
    """A change to the points that keeps their number.

    Args:
        strength: From 0 to below 1, or a (low, high) range to draw it from for each clip.
        probability: The share of clips that are changed.
    """

    def __init__(self, strength: float | Sequence[float], probability: float = 1.0) -> None:
        _check_share(strength)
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

    Args:
        strength: The standard deviation over the clip's RMS radius, from 0 to below 1, or a (low,
            high) range to draw it from.
        probability: The share of clips that are changed.

    Example:
        >>> step = AddNoise(strength=(0, 0.1), probability=0.5)
    """

    def corrupt(self, clip: ClipData, strength: float, rng: np.random.Generator) -> None:
        points = clip.points
        noise = rng.standard_normal(points.shape, np.float32)
        clip.points = points + strength * _rms_radius(points) * noise


def _bounds(points: np.ndarray) -> np.ndarray:
    """``[2, 3]``. NumPy is far slower at reducing all three axes in one call."""
    return np.array([(points[..., axis].min(), points[..., axis].max()) for axis in range(3)]).T


class PointMove(PointCorruption):
    """Moves the share ``strength`` of each frame's points into one box, and drops their labels."""

    @abstractmethod
    def region(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The box's ``[2, 3]`` lowest and highest corner."""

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
    """Move some points to random places in the clip's bounding box. They lose their labels.

    Args:
        strength: The share of each frame's points to move, from 0 to below 1, or a (low, high)
            range to draw it from.
        probability: The share of clips that are changed.

    Example:
        >>> step = AddOutliers(strength=0.01)
    """

    def region(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return _bounds(points)


@register_step
class AddFloor(PointMove):
    """Move some points to a flat patch under the subject, as a floor that was not all removed.

    The patch is the same in all frames, and reaches up to the clip's RMS radius to each side.

    Args:
        strength: The share of each frame's points to move, from 0 to below 1, or a (low, high)
            range to draw it from. They lose their labels.
        probability: The share of clips that are changed.
        down: The axis that points to the floor, such as ``'+y'`` for a depth camera, or ``'-z'``.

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
        # Each frame's lowest point. Their median ignores the frames in which that is an outlier.
        lowest = (self.sign * points[..., self.axis]).argmax(axis=1)
        feet = np.median(points[np.arange(len(points)), lowest], axis=0)
        reach = _rms_radius(points) * rng.uniform(0.2, 1, (2, 3))
        reach[:, self.axis] *= 0.03
        return feet + reach * [[-1], [1]]


class PointLoss(PointCorruption):
    """Loses the share ``strength`` of each frame's points, and repeats the rest in their place."""

    @abstractmethod
    def risk(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """``[T, N]`` scores. The points that score highest are lost."""

    def corrupt(self, clip: ClipData, strength: float, rng: np.random.Generator) -> None:
        total = clip.points.shape[1]
        count = max(1, round(total * (1 - strength)))
        safest = self.risk(clip.points, rng).argsort(axis=1)
        kept = np.stack([order[draw_evenly(count, total, rng)] for order in safest])
        clip.take_points(kept)


@register_step
class ThinPoints(PointLoss):
    """Drop points uniformly at random.

    Args:
        strength: The share of each frame's points to drop, from 0 to below 1, or a (low, high)
            range to draw it from. Repeats of the others take their place.
        probability: The share of clips that are changed.

    Example:
        >>> step = ThinPoints(strength=0.5)
    """

    def risk(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.random(points.shape[:2])


@register_step
class UnevenDensity(PointLoss):
    """Drop more points the farther they lie along one random direction.

    Args:
        strength: The share of each frame's points to drop, from 0 to below 1, or a (low, high)
            range to draw it from. Repeats of the others take their place.
        probability: The share of clips that are changed.

    Example:
        >>> step = UnevenDensity(strength=0.5)
    """

    def risk(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        along = points @ rng.normal(size=3)
        # With Gumbel noise, survival odds fall by e² with each standard deviation.
        return 2 * along / (along.std() or 1) - rng.gumbel(size=along.shape)


@register_step
class Occlude(PointLoss):
    """Drop the points nearest to one place on the subject, the same in all frames.

    Args:
        strength: The share of each frame's points to drop, from 0 to below 1, or a (low, high)
            range to draw it from. Repeats of the others take their place.
        probability: The share of clips that are changed.

    Example:
        >>> step = Occlude(strength=0.25)
    """

    def risk(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        place = points[rng.integers(points.shape[0]), rng.integers(points.shape[1])]
        return -np.linalg.norm(points - place, axis=-1)


@register_step
class CropSide(PointLoss):
    """Drop the points at one random end of x, y or z, as a box that was drawn too tightly.

    Args:
        strength: The share of each frame's points to drop, from 0 to below 1, or a (low, high)
            range to draw it from. Repeats of the others take their place.
        probability: The share of clips that are changed.

    Example:
        >>> step = CropSide(strength=(0, 0.15), probability=0.3)
    """

    def risk(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.choice([-1, 1]) * points[..., rng.integers(3)]
