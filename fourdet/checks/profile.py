"""What a model's training data looked like, and how an input differs from it."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fourdet.io import Video

from .orientation import Orientation, Shape, evenly, shape_of
from .radius import ball_radii

PROFILED_VIDEOS = 2048
"""A profile learns the shapes of so many videos. The other statistics come from fewer."""
_MEASURED_VIDEOS, _MEASURED_FRAMES, _MEASURED_POINTS = 128, 8, 64
_REACH_RUNS, _REACH_FRAMES = 4, 16
# Up to so many videos are also learned partly hidden, or half a person would look turned.
_MOST_WITH_PARTIAL_VIEWS = 512
# A longer video is described by some stretches, which look like a stream's windows.
_LONGEST_STRETCH, _STRETCH_FRAMES, _MOST_STRETCHES = 160, 32, 12
# An input differs if it lies beyond the training videos by this factor.
_TOLERANCE = {
    'size': 1.5, 'extent': 1.5, 'reach': 1.5, 'fps': 1.5, 'points': 2.0, 'spacing': 2.0,
    'area': 2.5, 'spread': 3.0, 'frames': 2.0, 'motion': 4.0,
}  # fmt: skip
_WIDEST_TOLERANCE, _WIDEST_SIZE_TOLERANCE, _SCENE_SIZE_TOLERANCE = 4.0, 8.0, 2.5
_LEAST_SKEW_SLACK = 0.03
_HARMLESS = {('reach', 'low'), ('frames', 'high'), ('motion', 'high')}
# A difference is a fault at so many times its tolerance. The others are only warned of.
_FAULT_AT = {'size': 1.0, 'place': 3.0, 'level': 3.0, 'spread': 2.0}
# A handful of videos says little about the next one: so few double the limit of a fault.
_HANDFUL, _VIDEOS_IF_UNKNOWN = 4, 16
UNIT_FACTORS = (0.001, 0.01, 0.1, 10.0, 100.0, 1000.0)
_UNIT_SLACK = 1.15
# A stray point lies so many times farther out than any training point, or without a profile,
# than the recording's own typical point. A stray channel lies so many training ranges outside.
_STRAY_REACH, _STRAY_UNPROFILED, _STRAY_CHANNEL = 3.0, 1000.0, 100.0
_MOST_STRAYS = 0.1  # If more points are far away, assume a different scene or unit.
_CENTER_FRAMES = 15
_UNITS = 'Use the unit and the axes of the training data: see --scale, --axes and --intrinsics'
_CLUTTER = 'Cut away all but the subject with --bounds, or with --scene if the sensor is fixed'
_WORDS = {
    'size': ('its size is', _UNITS),
    'extent': ('its extent along {axis} is', _UNITS),
    'place': ('its middle along {axis} is', _UNITS),
    'skew': ('the skew of its points along {axis} is', 'If that axis is reversed, give --axes'),
    'frames': (
        'the number of its frames with points is',
        'Give a whole action. For a table, see --frame-column',
    ),
    'motion': ('its outline moves by', 'Check that the sensor was not frozen'),
    'reach': ('its farthest points lie at a distance of', _CLUTTER),
    'points': ('the number of points in a frame is', "Check the sensor's resolution and --bounds"),
    'spacing': ('the spacing of its points is', _UNITS),
    'area': ('its points cover an area of', _UNITS),
    'fps': ('its frame rate is', 'Check its time unit, or give --fps'),
}


def takes_any_unit(steps: Collection[Any]) -> bool:
    """Whether a pipeline with steps of these types depends on no unit of length and no origin."""
    return 'NormalizeSubject' in steps and 'CropAroundMedian' not in steps


class Difference(NamedTuple):
    """One way in which an input is unlike the training data.

    Attributes:
        text: What differs, and what to do about it.
        is_fault: It is so large that the model's answer would be wrong.
    """

    text: str
    is_fault: bool = False


@dataclass(frozen=True)
class DataProfile:
    """For each statistic of a video, the lowest and the highest value among the training videos.

    A video's statistics come from a few of its frames, so its length hardly matters.

    Attributes:
        ranges: ``[low, high]`` by name: ``extent`` and ``place`` along x, y and z; the ``frames``,
            and the outline's ``motion`` over them; ``reach``, the farthest point's distance from
            the middle, and its maximum ``farthest``; a frame's ``points``, their ``spacing``, and
            the ``area`` that they cover; ``fps``; each channel's median ``level``, ``spread``,
            ``lowest`` and ``highest``; the ``size`` and ``distance`` of the middle 90% of the
            shapes; and the number of ``videos``. ``orientation`` holds an :class:`Orientation`.
            Profiles of earlier releases have a ``skew`` in place of the last four.
    """

    ranges: Mapping[str, Any]

    @classmethod
    def of_videos(cls, videos: Iterable[Video], any_place: bool = False) -> 'DataProfile':
        """Measure the videos.

        Args:
            any_place: The origin may be anywhere, so only a subject's shape tells its axes.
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
            if len(shapes) <= _MOST_WITH_PARTIAL_VIEWS:
                partial += shapes_of(video, hide=rng)
        ranges: dict[str, Any] = {}
        for name in dict.fromkeys(name for statistics in measured for name in statistics):
            values = np.array([statistics[name] for statistics in measured if name in statistics])
            # These are a video's extremes, and one stray training point must not widen them.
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
            chosen += partial if len(shapes) <= _MOST_WITH_PARTIAL_VIEWS else []
            if any_place:
                chosen = [shape._replace(direction=np.zeros(3)) for shape in chosen]
            ranges['orientation'] = Orientation.fit(chosen).to_stored()
        return cls(ranges)

    @classmethod
    def from_stored(cls, ranges: Any, channels: int) -> 'DataProfile':
        """From a file's values, for data with so many channels."""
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
        """None in a profile of an earlier release."""
        stored = self.ranges.get('orientation')
        return stored and Orientation.from_stored(stored, len(self.ranges['level'][0]))

    def unit_factor(self, shapes: Sequence[Shape]) -> float | None:
        """The one power of ten that gives the shapes the training videos' size and distance.

        The size alone is not enough: a whole room may be ten times as large as a person in it.
        """
        fitting = [factor for factor in UNIT_FACTORS if self.is_typical(shapes, factor)]
        return fitting[0] if len(fitting) == 1 else None

    def is_typical(self, shapes: Sequence[Shape], factor: float = 1.0) -> bool:
        """Whether the shapes, times the factor, are as large and as far away as most videos."""
        if not shapes or 'size' not in self.ranges:
            return False
        size, distance = factor * np.median([shape[:2] for shape in shapes], axis=0)
        ((smallest,), (largest,)), ((nearest,), (farthest,)) = (
            self.ranges[name] for name in ('size', 'distance')
        )
        if nearest < smallest:  # The origin may lie within a subject, so any nearer one will do.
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
        """Each statistic that is unlike those of all training videos.

        Args:
            shapes: The video's, from :func:`shapes_of`.
            ignored: What the model does not depend on: the names of statistics and channels.
            is_scene: The videos show rooms or streets, whose sizes vary more than subjects' do.
        """
        measured = measure(video)
        if shapes:
            measured['size'] = np.median([[shape.size] for shape in shapes], axis=0)
        limits = _FAULT_AT if 'size' in self.ranges else {'extent': 1 + is_scene, **_FAULT_AT}
        caution = 1 + _HANDFUL / self.ranges.get('videos', [[_VIDEOS_IF_UNKNOWN]])[0][0]
        found: dict[str, Difference] = {}
        for name, place, side, excess in self._outside(measured, is_scene):
            if name in ('level', 'spread'):
                kind, subject = channels[place], f'the {name} of its channel {channels[place]} is'
                advice = 'Check its unit, and the names and the order of --channels'
            else:
                kind, (subject, advice) = name, _WORDS[name]
                subject = subject.format(axis='xyz'[place])
            if name in ('size', 'extent') and side == 'high' and not is_scene:
                advice += f'. {_CLUTTER}'
            if kind in ignored or (name, side) in _HARMLESS:
                continue
            if (name, side) == ('spread', 'low') and measured['points'][0] < _MEASURED_POINTS:
                continue  # A few points may well share one value, as a radar's speeds do.
            low, high = np.array(self.ranges[name])[:, place]
            values = (
                f'{measured[name][place]:.4g}, and in the training data {low:.4g} to {high:.4g}'
            )
            if (name, side) == ('size', 'low') and self._is_usually_far(shapes):
                excess /= 2  # The unit is right, so part of the subject may be hidden.
            is_fault = excess > caution * limits.get(name, np.inf)
            if kind not in found or is_fault > found[kind].is_fault:
                found[kind] = Difference(f'{subject} {values}. {advice}', is_fault)
        # These follow from a wrong size or extent, and would only repeat it.
        implied = ['reach', 'spacing', 'area', 'place', 'motion', 'skew']
        implied = [*implied, 'extent'] if 'size' in found else implied * ('extent' in found)
        is_refused = any(found[kind].is_fault for kind in found.keys() - implied)
        return {
            kind: difference
            for kind, difference in found.items()
            if kind not in implied or (difference.is_fault and not is_refused)
        }

    def _is_usually_far(self, shapes: Sequence[Shape]) -> bool:
        """Whether the shapes are as far from the sensor as the training subjects were."""
        (nearest,), (farthest,) = self.ranges['distance']
        distance = float(np.median([shape.distance for shape in shapes]))
        is_centered = nearest < self.ranges['size'][0][0]
        return not is_centered and nearest / _UNIT_SLACK <= distance <= farthest * _UNIT_SLACK

    def _outside(
        self, measured: Mapping[str, np.ndarray], is_scene: bool
    ) -> Iterator[tuple[str, int, str, float]]:
        """The name, place and side of each value beyond its tolerance, and how many times so."""
        tiny = np.finfo(np.float32).tiny
        for name in (name for name in measured if name in self.ranges):
            (low, high), values = np.array(self.ranges[name]), measured[name]
            if name in _TOLERANCE:  # These are compared by their ratios.
                low, high, values = (np.log(np.maximum(x, tiny)) for x in (low, high, values))
                # What varies widely among the training videos will vary more among new ones.
                slack, bounds = (high - low) / 2, (_TOLERANCE[name], _WIDEST_TOLERANCE)
                if name == 'fps':  # Datasets that take a fixed number of frames vary it freely.
                    slack = 2 * slack
                elif name == 'size':  # Its range leaves out a tenth of the videos.
                    least = _SCENE_SIZE_TOLERANCE if is_scene else _TOLERANCE[name]
                    slack, bounds = 3 * slack, (least, _WIDEST_SIZE_TOLERANCE)
                # A statistic that came near 0 in training has no lower limit.
                low = (
                    np.where(slack > np.log(bounds[1]), -np.inf, low)
                    if name not in ('size', 'fps')
                    else low
                )
                slack = np.clip(slack, *np.log(bounds))
            elif name in ('place', 'level'):
                width = self.ranges.get('extent' if name == 'place' else 'spread', [0, 0])[1]
                slack = np.maximum(high - low, width)
            elif name == 'skew':  # It shows a reversed axis only if all videos lean the same way.
                slack = np.maximum((high - low) / 2, _LEAST_SKEW_SLACK)
                slack = np.where((low * high > 0) & (values * low < 0), slack, np.inf)
            else:
                continue
            excess = np.maximum(low - values, values - high) / np.maximum(slack, tiny)
            for place in np.flatnonzero(excess > 1).tolist():
                yield name, place, 'low' if values[place] < low[place] else 'high', excess[place]


def shapes_of(
    video: Video,
    pieces: Sequence[tuple[int, int]] | None = None,
    hide: np.random.Generator | None = None,
) -> list[Shape]:
    """The shapes of a video, or of some of its pieces, which are pairs of frame numbers.

    Args:
        hide: Draws a side of each to cut off.
    """
    spans: list[tuple[int, int]] = []
    for start, stop in pieces or [(0, len(video))]:
        if stop - start <= _LONGEST_STRETCH:
            spans.append((start, stop))
        else:
            firsts = range(start, stop - _STRETCH_FRAMES + 1, _STRETCH_FRAMES)
            spans += [(first, first + _STRETCH_FRAMES) for first in firsts]
    parts = (video.cut(*span) for span in evenly(np.array(spans), _MOST_STRETCHES))
    shapes = (shape_of(_partly_hidden(part, hide) if hide else part) for part in parts)
    return [shape for shape in shapes if shape]


def _partly_hidden(video: Video, rng: np.random.Generator) -> Video:
    """Without 20% to 60% of its points, on one side of its longest axis or of a random one."""
    if not len(sample := evenly(video.points, 1000)[:, :3]):
        return video
    axis = sample.std(axis=0).argmax() if rng.random() < 0.6 else rng.integers(3)
    sign = rng.choice([-1, 1])
    edge = np.quantile(sign * sample[:, axis], rng.uniform(0.2, 0.6))
    return video.keep_rows(np.flatnonzero(sign * video.points[:, axis] >= edge))


def measure(video: Video) -> dict[str, np.ndarray]:
    """The statistics of :class:`DataProfile` that the video has enough points for."""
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
    if len(xyz := max(frames, key=len)[:, :3]) > _MEASURED_POINTS:
        statistics['spacing'] = np.median(ball_radii(xyz, xyz[:: len(xyz) // _MEASURED_POINTS], 4))
        statistics['area'] = len(xyz) * statistics['spacing'] ** 2
    # Not the median, since a radar skips the frames in which it saw nothing.
    if len(steps := np.diff(video.timestamps)) and (step := np.percentile(steps, 25)) > 0:
        statistics['fps'] = 1 / step
    return {name: np.atleast_1d(value) for name, value in statistics.items()}


def _distances_from_middle(frames: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Each point's distance from the median of its frame and those around it. None is empty."""
    middles = np.array([np.median(frame[:, :3], axis=0) for frame in frames], np.float64)
    width = min(_CENTER_FRAMES, len(frames))
    mirrored = np.pad(middles, [(width // 2, (width - 1) // 2), (0, 0)], 'reflect')
    middles = np.sort(sliding_window_view(mirrored, width, axis=0))[..., width // 2]
    return [np.linalg.norm(f[:, :3] - m, axis=1) for f, m in zip(frames, middles, strict=True)]


def stray_points(
    video: Video, profile: DataProfile | None, ignored: Sequence[int], any_unit: bool = False
) -> np.ndarray:
    """``[P]`` true for the few points that lie far beyond anything that the model has seen.

    Args:
        ignored: The places of the channels whose scale the model does not depend on.
        any_unit: Measure distances by the subject's own size.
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
        strays = distances > _STRAY_UNPROFILED * (np.median(distances) or np.inf)
    if ranges.keys() >= {'lowest', 'highest'}:
        low, high = np.array(ranges['lowest'][0]), np.array(ranges['highest'][1])
        slack = _STRAY_CHANNEL * np.where(high > low, high - low, np.inf)
        slack[list(ignored)] = np.inf
        channels = video.points[:, 3:]
        strays |= ((channels < low - slack) | (channels > high + slack)).any(axis=1)
    return strays if strays.mean() <= _MOST_STRAYS else np.zeros_like(strays)
