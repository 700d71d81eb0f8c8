"""The data profile: statistics of a model's training data, against which inputs are checked."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fourdet.io import Video

from .differences import Difference, find_differences
from .model_fit import ball_radii
from .orientation import Orientation
from .shapes import Shape, evenly, shapes_of

PROFILED_VIDEOS = 2048
"""The largest number of videos whose shapes a profile learns. Its other statistics use fewer."""
UNIT_FACTORS = (0.001, 0.01, 0.1, 10.0, 100.0, 1000.0)
"""The factors that are tried for converting an input to the unit of the training data."""

# Statistics come from this many videos, and from this many frames of each.
_MEASURED_VIDEOS, _MEASURED_FRAMES = 128, 8
# The spacing of a frame's points is measured at about this many of them.
_SPACING_SAMPLES = 64
# The reach is measured on up to this many runs of this many consecutive frames.
_REACH_RUNS, _REACH_FRAMES = 4, 16
# The subject's centre is smoothed with a running median over this many frames.
_CENTER_FRAMES = 15
# Up to this many shapes, each is also learned with one side cut off. Otherwise a half-hidden
# person would be mistaken for a rotated one.
_MAX_SHAPES_WITH_PARTIAL_VIEWS = 512
# A size or distance still counts as typical if it is outside the training range by this factor.
_UNIT_SLACK = 1.15
# A point is a stray if it is this many times as far from the centre as the farthest training point.
_STRAY_REACH = 3.0
# Without a profile, it must be this many times as far as the recording's median point.
_STRAY_REACH_WITHOUT_PROFILE = 1000.0
# A point is also a stray if a channel is outside its training range by this many times the range.
_STRAY_CHANNEL = 100.0
# If over 10% of the points are far away, assume a different scene or unit, and keep them all.
_MAX_STRAY_FRACTION = 0.1


@dataclass(frozen=True)
class DataProfile:
    """The lowest and highest value of each statistic among a model's training videos.

    Most statistics are measured on a few frames, so they hardly depend on a video's length:

    - ``extent`` and ``place``: the size and the median of a frame along x, y and z.
    - ``frames`` and ``fps``: the number of non-empty frames, and the frame rate.
    - ``motion``: how far the outline of the points moves during the video.
    - ``reach`` and ``farthest``: the distance from a frame's middle to its farthest point, as the
      90th percentile and as the maximum over frames.
    - ``points``, ``spacing`` and ``area``: a frame's number of points, the distance between
      them, and the surface that they cover.
    - ``level``, ``spread``, ``lowest`` and ``highest``: each channel's median, width and extremes.
    - ``size`` and ``distance``: those of the videos' shapes (see ``Shape``), for the middle 90%.
    - ``videos``: the number of videos that were measured.

    Profiles in older checkpoints have no ``size``, ``distance``, ``videos`` or ``orientation``.
    They have a ``skew`` along each axis instead.

    Attributes:
        ranges: The ``[low, high]`` of each statistic by name, and a stored ``Orientation`` under
            ``orientation``.
    """

    ranges: Mapping[str, Any]

    @classmethod
    def of_videos(cls, videos: Iterable[Video], any_place: bool = False) -> 'DataProfile':
        """Measure the training videos.

        Args:
            videos: The videos, in random order, since only the first ones may be used.
            any_place: Whether the model accepts subjects at any position. If so, the direction from
                the sensor is not used to recognise wrong axes.
        """
        measured: list[dict[str, np.ndarray]] = []
        shapes: list[Shape] = []
        partial: list[Shape] = []
        rng = np.random.default_rng(0)
        for video in videos:
            if len(measured) < _MEASURED_VIDEOS:
                measured.append(measure(video))
            elif len(shapes) >= PROFILED_VIDEOS:
                break
            shapes += shapes_of(video)
            if len(shapes) <= _MAX_SHAPES_WITH_PARTIAL_VIEWS:
                partial += shapes_of(video, hide=rng)
        ranges: dict[str, Any] = {}
        for name in dict.fromkeys(name for statistics in measured for name in statistics):
            values = np.array([statistics[name] for statistics in measured if name in statistics])
            # For statistics that are themselves extremes, ignore the outer 5% of the videos, so
            # that one stray training point cannot widen the range.
            cut = 5 if name in ('farthest', 'lowest', 'highest') else 0
            low = np.percentile(values, cut, axis=0, method='higher')
            high = np.percentile(values, 100 - cut, axis=0, method='lower')
            ranges[name] = [low.tolist(), high.tolist()]
        if shapes:
            del ranges['skew']
            for name in 'size', 'distance':
                lengths = [[getattr(shape, name)] for shape in shapes]
                ranges[name] = np.percentile(lengths, [5, 95], axis=0, method='nearest').tolist()
            ranges['videos'] = [[len(measured)]] * 2
            chosen = [shapes[place] for place in evenly(np.arange(len(shapes)), PROFILED_VIDEOS)]
            chosen += partial if len(shapes) <= _MAX_SHAPES_WITH_PARTIAL_VIEWS else []
            if any_place:
                chosen = [shape._replace(direction=np.zeros(3)) for shape in chosen]
            ranges['orientation'] = Orientation.fit(chosen).to_stored()
        return cls(ranges)

    @classmethod
    def from_stored(cls, ranges: Any, channels: int) -> 'DataProfile':
        """Validate and load the ``ranges`` from a file, for data with this number of channels."""
        try:
            ranges, kept = dict(ranges), {}
            if 'orientation' in ranges:
                kept['orientation'] = ranges.pop('orientation')
                Orientation.from_stored(kept['orientation'], channels)
            ranges = {name: np.array(pair, np.float64) for name, pair in ranges.items()}
        except (TypeError, ValueError, LookupError) as error:
            raise ValueError(f'its data profile is damaged ({error})') from error
        sizes = dict.fromkeys(('level', 'spread', 'lowest', 'highest'), channels)
        sizes |= {'extent': 3, 'place': 3, 'skew': 3}
        for name, pair in ranges.items():
            if pair.shape != (2, sizes.get(name, 1)) or not np.isfinite(pair).all():
                raise ValueError(f'its data profile is damaged: {name} is {pair.tolist()}')
        return cls({name: pair.tolist() for name, pair in ranges.items()} | kept)

    @cached_property
    def orientation(self) -> Orientation | None:
        """The detector of wrong axes, or None if the profile has none."""
        stored = self.ranges.get('orientation')
        return stored and Orientation.from_stored(stored, len(self.ranges['level'][0]))

    def unit_factor(self, shapes: Sequence[Shape]) -> float | None:
        """Find the power of ten that gives the shapes the training videos' size and distance.

        Matching the size alone is not enough, because a whole room may be ten times as large as a
        person in it.

        Returns:
            The factor, or None unless exactly one fits.
        """
        fitting = [factor for factor in UNIT_FACTORS if self.is_typical(shapes, factor)]
        return fitting[0] if len(fitting) == 1 else None

    def is_typical(self, shapes: Sequence[Shape], factor: float = 1.0) -> bool:
        """Whether the shapes, scaled by ``factor``, have a typical size and sensor distance."""
        if not shapes or 'size' not in self.ranges:
            return False
        size, distance = factor * np.median([shape[:2] for shape in shapes], axis=0)
        ((smallest,), (largest,)), ((nearest,), (farthest,)) = (
            self.ranges[name] for name in ('size', 'distance')
        )
        # The origin may be inside the subject, so accept any smaller distance.
        if nearest < smallest:
            nearest, farthest = 0, max(farthest, largest)
        return bool(
            smallest / _UNIT_SLACK <= size <= largest * _UNIT_SLACK
            and nearest / _UNIT_SLACK <= distance <= farthest * _UNIT_SLACK
        )

    def differences(
        self,
        video: Video,
        shapes: Sequence[Shape],
        channels: Sequence[str],
        ignored: Collection[str] = (),
        is_scene: bool = False,
    ) -> dict[str, Difference]:
        """Find the statistics in which a video is unlike all the training videos.

        Args:
            video: The input to check.
            shapes: Its shapes, from ``shapes_of``.
            channels: The names of its channels.
            ignored: The names of the statistics and channels that the model does not depend on.
            is_scene: Whether the videos show rooms or streets, which vary more in size than
                subjects do.

        Returns:
            The differences, each under the name of its statistic or channel.
        """
        measured = measure(video)
        if shapes:
            measured['size'] = np.median([[shape.size] for shape in shapes], axis=0)
        at_usual_distance = self._is_at_usual_distance(shapes)
        return find_differences(
            measured, self.ranges, channels, ignored, is_scene, at_usual_distance
        )

    def _is_at_usual_distance(self, shapes: Sequence[Shape]) -> bool:
        """Whether the shapes are as far from the sensor as the training subjects were."""
        if not shapes or not self.ranges.keys() >= {'size', 'distance'}:
            return False
        (nearest,), (farthest,) = self.ranges['distance']
        distance = float(np.median([shape.distance for shape in shapes]))
        is_centered = nearest < self.ranges['size'][0][0]
        return not is_centered and nearest / _UNIT_SLACK <= distance <= farthest * _UNIT_SLACK


def measure(video: Video) -> dict[str, np.ndarray]:
    """Measure those of the statistics in ``DataProfile`` for which the video has enough points."""
    filled = [frame for frame in range(len(video)) if len(video[frame])]
    if not filled:
        return {}
    chosen = np.unique(np.linspace(0, len(filled) - 1, _MEASURED_FRAMES).round().astype(int))
    frames = [video[filled[place]].astype(np.float64) for place in chosen]
    outlines = np.array([np.percentile(frame, [2, 50, 98], axis=0) for frame in frames])
    low, middle, high = np.median(outlines, axis=0)
    extent = (high - low)[:3]
    channels = np.concatenate(frames)[:, 3:]
    parts = np.array_split(filled, min(_REACH_RUNS, math.ceil(len(filled) / _REACH_FRAMES)))
    runs = [[video[frame] for frame in part[:_REACH_FRAMES]] for part in parts]
    reaches = [distances.max() for run in runs for distances in _distances_from_middle(run)]
    statistics = {
        'extent': extent,
        'skew': (middle - (low + high) / 2)[:3] / np.where(extent > 0, extent, 1),
        'frames': len(filled),
        'motion': np.ptp(outlines[..., :3], axis=0).max(),
        'place': middle[:3],
        'reach': np.percentile(reaches, 90, method='lower'),
        'farthest': max(reaches),
        'points': np.median(list(map(len, frames))),
        'level': middle[3:],
        'spread': (high - low)[3:],
        'lowest': channels.min(axis=0),
        'highest': channels.max(axis=0),
    }
    if len(xyz := max(frames, key=len)[:, :3]) > _SPACING_SAMPLES:
        statistics['spacing'] = np.median(ball_radii(xyz, xyz[:: len(xyz) // _SPACING_SAMPLES], 4))
        statistics['area'] = len(xyz) * statistics['spacing'] ** 2
    # Use the lower quartile and not the median, because a radar skips frames without detections.
    if len(steps := np.diff(video.timestamps)) and (step := np.percentile(steps, 25)) > 0:
        statistics['fps'] = 1 / step
    return {name: np.atleast_1d(value) for name, value in statistics.items()}


def _distances_from_middle(frames: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Each point's distance from the smoothed middle of its frame. No frame may be empty."""
    middles = np.array([np.median(frame[:, :3], axis=0) for frame in frames], np.float64)
    width = min(_CENTER_FRAMES, len(frames))
    mirrored = np.pad(middles, [(width // 2, (width - 1) // 2), (0, 0)], 'reflect')
    middles = np.sort(sliding_window_view(mirrored, width, axis=0))[..., width // 2]
    return [np.linalg.norm(f[:, :3] - m, axis=1) for f, m in zip(frames, middles, strict=True)]


def stray_points(
    video: Video, profile: DataProfile | None, ignored: Sequence[int], any_unit: bool = False
) -> np.ndarray:
    """Find the few points that lie far outside anything that the model saw in training.

    Args:
        video: The input, with P points in total.
        profile: The profile of the training data, if the model has one.
        ignored: The indices of the channels whose scale the model does not depend on.
        any_unit: Whether to measure distances relative to the subject's own size.

    Returns:
        A ``[P]`` mask that is true for stray points.
    """
    frames = [frame for frame in np.split(video.points, video.ends[:-1]) if len(frame)]
    distances = np.concatenate(_distances_from_middle(frames))
    ranges = profile.ranges if profile else {}
    if 'farthest' in ranges:
        limit = _STRAY_REACH * ranges['farthest'][1][0]
        if any_unit and 'size' in ranges:
            limit *= (np.median(distances) or np.inf) / ranges['size'][0][0]
        strays = distances > limit
    else:
        strays = distances > _STRAY_REACH_WITHOUT_PROFILE * (np.median(distances) or np.inf)
    if ranges.keys() >= {'lowest', 'highest'}:
        low, high = np.array(ranges['lowest'][0]), np.array(ranges['highest'][1])
        slack = _STRAY_CHANNEL * np.where(high > low, high - low, np.inf)
        slack[list(ignored)] = np.inf
        channels = video.points[:, 3:]
        strays |= ((channels < low - slack) | (channels > high + slack)).any(axis=1)
    return strays if strays.mean() <= _MAX_STRAY_FRACTION else np.zeros_like(strays)
