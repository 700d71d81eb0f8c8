"""Tells whether a video has the axes of the training data, from its shape and its motion.

Each training video is summarised by a few cosine moments of its points. Turning the axes only
permutes these moments and changes their signs, so the training videos also show what each wrong
orientation looks like. A kernel ridge regression for each rotation learns to tell the two apart.

Left and right are not compared: a left-handed person is as sound as a right-handed one.
"""

import base64
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy

from fourdet.io import Video

_SIGNED_PERMUTATIONS = (
    np.eye(3, dtype=int)[list(order)] * np.array(signs)[:, None]
    for order in itertools.permutations(range(3))
    for signs in itertools.product((1, -1), repeat=3)
)
ROTATIONS = np.array([m for m in _SIGNED_PERMUTATIONS if np.linalg.det(m) > 0])[1:]
"""``[23, 3, 3]``: every way to turn the axes onto each other, other than leaving them."""

# The frequencies along x, y and z of each moment.
_ORDERS = np.array([o for o in itertools.product(range(4), repeat=3) if sum(o) <= 3])
_TIME_ORDERS, _MOST_CHANNELS = 3, 2
_MOST_FRAMES, _MOST_POINTS = 48, 3072
# A frame with many more points than this is centred on itself, and a sparser one on the video.
_DENSE_FRAME = 64
_FOCUS, _SHARPNESS, _RIDGE = 1.6, 3.0, 0.1
# New people differ more than the training videos do among themselves.
_EXTRA_VARIANCE = 0.04
# A shape of so few points counts half.
_FEW_POINTS = 100
# These are log-odds. A subject in the wrong direction from the sensor speaks for a rotation, more
# so if the model depends on its place. Subjects often lean or turn, so swapped axes need more
# evidence than reversed ones.
_DIRECTION_ODDS, _FIXED_DIRECTION_ODDS, _LEAST_ODDS = 18.0, 40.0, 3.5
_PRIOR_ODDS = np.where(np.abs(ROTATIONS).trace(axis1=1, axis2=2) == 3, 0.0, -10.0)
# The share of the training videos, each left out in turn, that must pass.
_PASSING = 0.995
# Where the usual video is clear, a fault must be too: it needs this share of the usual evidence.
_MARGIN = 0.45
# For a whole dataset, rotations whose log-odds differ by less than this fit about equally well.
_CLOSE_ODDS = 2.5


class Shape(NamedTuple):
    """What one stretch of a video looks like, whatever its unit.

    Attributes:
        size: The points' median distance from their centre.
        distance: The centre's distance from the sensor, or else from the origin.
        direction: ``[3]`` towards the centre. It shrinks from length 1 near the origin.
        points: How many were measured.
        moments: ``[rows, 20]``: a row for each pattern over time and channels.
    """

    size: float
    distance: float
    direction: np.ndarray
    points: int
    moments: np.ndarray


class Fit(NamedTuple):
    """How a dataset's subjects are best turned into the axes of the training data.

    Attributes:
        rotation: ``[3, 3]``. It is the identity unless another is clearly better.
        is_clear: No other rotation fits about as well.
        likeness: Of a typical turned subject to the nearest training video, from 0 to 2.
    """

    rotation: np.ndarray
    is_clear: bool
    likeness: float


def axes_of(matrix: np.ndarray) -> list[str]:
    """The reader's ``axes`` that apply a ``[3, 3]`` signed permutation."""
    return ['-' * int(row.sum() < 0) + 'xyz'[np.abs(row).argmax()] for row in matrix]


def shape_of(video: Video) -> Shape | None:
    """None if the video has no two different points."""
    filled = np.flatnonzero(np.diff(video.ends, prepend=0))
    if not len(filled):
        return None
    frames = [video[frame] for frame in evenly(filled, _MOST_FRAMES)]
    counts = np.array(list(map(len, frames)), np.float64)
    step = max(1.0, counts.sum() / _MOST_POINTS)
    frames = [evenly(frame, int(np.ceil(len(frame) / step))) for frame in frames]
    points = np.concatenate(frames, dtype=np.float64)
    place = np.median(points[:, :3], axis=0)
    trust = (counts**2 / (counts**2 + _DENSE_FRAME**2))[:, None]
    centers = place + trust * ([np.median(frame[:, :3], axis=0) for frame in frames] - place)
    xyz = points[:, :3] - np.repeat(centers, list(map(len, frames)), axis=0)
    if not (size := float(np.median(np.linalg.norm(xyz, axis=1)))):
        return None
    if video.centers is not None:
        place = place - np.median(video.centers, axis=0)
    distance = float(np.linalg.norm(place))
    direction = place / np.hypot(distance, 2 * size)
    return Shape(size, distance, direction, len(xyz), _moments(xyz / size, points[:, 3:]))


def evenly(items: Any, most: int) -> Any:
    """At most so many of an array's items, spread evenly over it."""
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)]


def _moments(xyz: np.ndarray, channels: np.ndarray) -> np.ndarray:
    """``[rows, 20]``, of ``[n, 3]`` points of size 1 and their ``[n, F]`` channels, by time."""

    def nearness() -> np.ndarray:  # Strays and a radar's ghosts count for little.
        weights = np.exp(-np.square(xyz / _FOCUS).sum(axis=1))
        return weights / weights.sum()

    for _ in range(2):
        xyz = xyz - nearness() @ xyz
    weights = nearness()
    # Halfway to equal spreads, so that a thin axis shows its detail and still looks thin.
    spreads = 1.7 * np.sqrt(weights @ xyz**2 + 1e-12) ** 0.5
    progress = np.cumsum(weights) - weights / 2
    over_time = np.cos(np.pi * progress[:, None] * np.arange(_TIME_ORDERS)) * weights[:, None]
    by_channel = [1.4 * np.cos(np.pi * _ranks(x)) for x in channels.T[:_MOST_CHANNELS]]
    patterns = np.hstack([over_time, *(over_time * x[:, None] for x in by_channel)])
    return patterns.T @ _cosines(np.tanh(xyz / spreads))


def _cosines(xyz: np.ndarray) -> np.ndarray:
    """``[n, 20]`` basis functions of ``[n, 3]`` points between -1 and 1."""
    waves = np.cos(np.pi / 2 * (xyz.T[:, None] + 1) * np.arange(4)[:, None])
    waves[:, 1:] *= np.sqrt(2)
    return (waves[0, _ORDERS[:, 0]] * waves[1, _ORDERS[:, 1]] * waves[2, _ORDERS[:, 2]]).T


def _ranks(values: np.ndarray) -> np.ndarray:
    """Between 0 and 1, so that a channel's unit does not matter."""
    ordered = np.sort(values)
    below, up_to = ordered.searchsorted(values), ordered.searchsorted(values, 'right')
    return (below + up_to) / (2 * len(values))


def _action_on_moments(matrix: np.ndarray) -> np.ndarray:
    """``[20, 20]``: ``moments @`` this are those of the points after a signed permutation."""
    is_source = (_ORDERS[:, None] == _ORDERS @ np.abs(matrix)).all(axis=2)
    return (is_source * (matrix.sum(axis=1) ** _ORDERS).prod(axis=1)).astype(np.float32)


_TURNS = np.array(list(map(_action_on_moments, ROTATIONS)))
_MIRRORS = np.array([_action_on_moments(np.diag(1 - 2 * axis)) for axis in np.eye(3, dtype=int)])


@dataclass(frozen=True)
class Orientation:
    """The training videos' shapes, and what tells them from turned ones.

    Attributes:
        moments: ``[n, rows, 20]`` of the training videos.
        weights: ``[23, n]``: the coefficients of the log-odds of each of :data:`ROTATIONS`.
        sideways: The axis from left to right, which is the one that mirroring changes least.
        view: ``[3]`` the mean direction of the subjects from the sensor.
        threshold: Higher log-odds than these are a fault.
    """

    moments: np.ndarray
    weights: np.ndarray
    sideways: int
    view: np.ndarray
    threshold: float

    @classmethod
    def fit(cls, shapes: Sequence[Shape]) -> 'Orientation':
        """Learn from videos that are the right way up."""
        moments = np.array([shape.moments for shape in shapes], np.float16).astype(np.float32)
        units, ridge = _unit_rows(moments, moments), _RIDGE * np.eye(len(shapes), dtype=np.float32)
        sideways = int(np.argmax([_kernel(units @ mirror, units).mean() for mirror in _MIRRORS]))
        mirror = _MIRRORS[sideways]
        same, weights, held_out = _either_hand(units, units, mirror), [], []
        for turn in _TURNS:
            turned = sum(_either_hand(x @ turn, units, mirror) for x in (units, units @ mirror))
            inverse = scipy.linalg.inv(same - (turned + np.transpose(turned)) / 4 + ridge)
            # The target is 1. Each video's output, had it been left out, has a closed form.
            coefficients = inverse.sum(axis=1)
            outputs = 1 - coefficients / inverse.diagonal()
            # The log-odds between two normal distributions, one around each sign of their mean.
            variance = outputs.var() + _EXTRA_VARIANCE + 1 / len(shapes)
            to_odds = 2 * max(outputs.mean(), 0) / variance
            weights.append(to_odds * coefficients)
            held_out.append(-to_odds * outputs)
        view = np.mean([shape.direction for shape in shapes], axis=0)
        odds = _total_odds(np.transpose(held_out), shapes, _DIRECTION_ODDS * view).max(axis=1)
        threshold = float(max(np.quantile(odds, _PASSING), -_MARGIN * np.median(odds), _LEAST_ODDS))
        return cls(moments, np.array(weights), sideways, view, threshold)

    def correction(
        self, shapes: Sequence[Shape], has_fixed_place: bool = False, up: int | None = None
    ) -> np.ndarray | None:
        """The ``[3, 3]`` rotation that one recording's shapes clearly need, if any.

        Args:
            has_fixed_place: The origin must be where it was in training.
            up: An axis about which any heading is sound, as in a street.
        """
        by_shape, _ = self._compare(self._units_of(shapes))
        view = self.view * (_FIXED_DIRECTION_ODDS if has_fixed_place else _DIRECTION_ODDS)
        odds = _total_odds(by_shape, shapes, view).mean(axis=0)
        if up is not None:
            odds[ROTATIONS[:, up, up] == 1] = -np.inf
        # Several shapes say more than one, though much less than independent ones would.
        is_clear = odds.max() > self.threshold / len(shapes) ** 0.25
        return ROTATIONS[(odds - _PRIOR_ODDS).argmax()] if is_clear else None

    def best_fit(self, shapes: Sequence[Shape]) -> Fit:
        """The rotation that suits a whole dataset's shapes best, whether or not they need one."""
        turns, units = np.array([np.eye(3, dtype=int), *ROTATIONS]), self._units_of(shapes)
        compared = [self._compare(units @ _action_on_moments(turn)) for turn in turns]
        # The odds only compare a rotation with the right axes, so each is taken for those in turn.
        first = int(np.argmin([by_shape.mean(axis=0).max() for by_shape, _ in compared]))
        (by_shape, nearest), rotations = compared[first], turns @ turns[first]
        odds = np.append(0, by_shape.mean(axis=0))
        is_close = odds > odds.max() - _CLOSE_ODDS
        # The origin need not be the camera, so where the subjects are only settles a close call.
        is_ahead = (rotations @ np.mean([shape.direction for shape in shapes], axis=0))[:, 2] > 0.5
        if (is_close & is_ahead).any():
            is_close &= is_ahead
        odds[rotations.trace(axis1=1, axis2=2) == 3] += _CLOSE_ODDS
        best = int(np.where(is_close, odds, -np.inf).argmax())
        return Fit(rotations[best], bool(is_close.sum() == 1), float(np.median(nearest[best])))

    def _units_of(self, shapes: Sequence[Shape]) -> np.ndarray:
        return _unit_rows(np.array([shape.moments for shape in shapes], np.float32), self.moments)

    def _compare(self, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """``[n, 23]`` log-odds of each rotation, and ``[24, n]`` likenesses to the nearest video.

        The first row of the likenesses is for the ``[n, rows, 20]`` shapes as they are.
        """
        versions = np.concatenate([units, *(units @ _TURNS[:, None])])
        likeness = _either_hand(versions, self._units, _MIRRORS[self.sideways])
        likeness = likeness.reshape(1 + len(_TURNS), len(units), -1)
        odds = np.einsum('rsn,rn->sr', likeness[1:] - likeness[0], self.weights)
        return odds, likeness.max(axis=2)

    @cached_property
    def _units(self) -> np.ndarray:
        return _unit_rows(self.moments, self.moments)

    def to_stored(self) -> dict[str, Any]:
        """Plain values. Text loads much faster than so many separate numbers would."""
        arrays = {'moments': self.moments, 'weights': self.weights}
        texts = {k: base64.b64encode(x.astype('<f2').tobytes()).decode() for k, x in arrays.items()}
        numbers = {'sideways': self.sideways, 'view': self.view.tolist()}
        return {**texts, **numbers, 'threshold': self.threshold}

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any], channels: int) -> 'Orientation':
        """The reverse of :meth:`to_stored`, for data with so many channels."""
        moments, weights = (
            np.frombuffer(base64.b64decode(stored[key]), '<f2').astype(np.float32)
            for key in ('moments', 'weights')
        )
        weights = weights.reshape(len(ROTATIONS), -1)
        rows = _TIME_ORDERS * (1 + min(channels, _MOST_CHANNELS))
        moments = moments.reshape(weights.shape[1], rows, len(_ORDERS))
        view = np.array(stored['view'], np.float64).reshape(3)
        return cls(moments, weights, range(3)[stored['sideways']], view, float(stored['threshold']))


def _total_odds(by_shape: np.ndarray, shapes: Sequence[Shape], view: np.ndarray) -> np.ndarray:
    """``[n, 23]`` log-odds of each rotation, from the regression's and the shapes' directions."""
    points = np.array([[shape.points] for shape in shapes])
    directions = np.array([shape.direction for shape in shapes])
    gains, most = directions @ (view @ ROTATIONS - view).T, np.linalg.norm(view)
    # A sensor sees far to its sides, so only a subject that is over 65 degrees off speaks for one.
    gains = np.where(gains > 0, (2 * gains - most).clip(0, most), gains.clip(-most, 0))
    return by_shape * points / (points + _FEW_POINTS) + gains + _PRIOR_ODDS


def _unit_rows(moments: np.ndarray, known: np.ndarray) -> np.ndarray:
    """``[n, rows, 20]`` moments at length 1, less what the known ones share in any orientation."""
    mean = known.mean(axis=0)
    shared = np.mean([mean, *(mean @ _TURNS)], axis=0)
    centred = moments - (shared + shared @ _MIRRORS[0]) / 2
    return centred / (np.linalg.norm(centred, axis=(1, 2), keepdims=True) + 1e-6)


def _kernel(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    cosines = some.reshape(len(some), -1) @ others.reshape(len(others), -1).T
    return np.exp(_SHARPNESS * (cosines - 1))


def _either_hand(some: np.ndarray, others: np.ndarray, mirror: np.ndarray) -> np.ndarray:
    """``[n, m]`` how alike two sets of shapes are, as they are plus with one of them mirrored."""
    return _kernel(some, others) + _kernel(some @ mirror, others)
