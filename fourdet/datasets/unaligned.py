"""Training windows that start and end anywhere, as those of a stream do.

A stream does not know where an action begins. It slides windows over the motion, and needs the
model to say which of them holds one whole action. So the model trains on such windows too. They
come from the recording around a labelled interval or, for a trimmed take, from a made-up recording
in which the take is joined to others.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from fourdet.io import Video
from fourdet.io.clock import typical_step
from fourdet.labels import NO_ACTION
from fourdet.runtime.streaming.motion import is_detections
from fourdet.spec.durations import Durations

from .info import VideoInfo, recording_of

# Completeness rises from 0 to 1 between these overlaps (intersection over union) with an action.
_OVERLAPS = 0.4, 0.85
# A window teaches an action's class if it has at least this overlap with the action.
_OVERLAP_FOR_CLASS = 0.55
# This share of the windows lies near an action. Their ends are moved by a random share of the
# action's length, with this standard deviation. The other windows lie anywhere.
_NEAR_SHARE, _JITTER = 0.5, 0.3
# The share of the joins that have a rest, and the longest rest as a share of the take's length.
_REST_SHARE, _LONGEST_REST = 0.5, 0.8
_MOST_REFLECTORS = 4
_MEASURED_VIDEOS = 256


class Videos(Protocol):
    """The parts of a ``VideoDataset`` that this module uses."""

    videos: list[VideoInfo]
    classes: Sequence[str]

    def load_video(self, position: int) -> Video: ...

    def load_recording(self, position: int) -> tuple[Video, slice]: ...


class Window(NamedTuple):
    """The frames of one training clip, and what the model should say about them.

    Attributes:
        label: The class, or None if the window holds too little of any one action.
        completeness: 1 for exactly one whole action. It falls to 0 for a fragment, for a mixture
            of actions, and for the time between them.
    """

    video: Video
    label: int | None
    completeness: float


@dataclasses.dataclass
class _Context:
    """A real or made-up recording, as its frames and their ``[frames]`` times and action numbers.

    An action's number is its index in ``labels``, and frames outside all actions have -1.
    """

    frames: Video | list[np.ndarray]
    times: np.ndarray
    actions: np.ndarray
    labels: dict[int, int | None]
    own: int


def action_positions(dataset: Videos) -> list[int]:
    """List the positions of the dataset's videos that have a class other than ``'no action'``."""
    return [place for place, info in enumerate(dataset.videos) if _is_action(info.label, dataset)]


def action_durations(*datasets: Videos) -> Durations | None:
    """Measure how long the datasets' actions take. Return None if their videos are not actions."""
    actions = [(dataset, place) for dataset in datasets for place in action_positions(dataset)]
    chosen = np.random.default_rng(0).permutation(len(actions))[:_MEASURED_VIDEOS]
    times = (
        dataset.load_video(place).timestamps for dataset, place in (actions[x] for x in chosen)
    )
    seconds = [np.ptp(own) + typical_step(own) for own in times if np.ptp(own) > 0]
    return Durations.of(seconds) if seconds else None


def _is_action(label: int | None, dataset: Videos) -> bool:
    return label is not None and list(dataset.classes[label : label + 1]) != [NO_ACTION]


class UnalignedWindows:
    """Draws the windows for one dataset. They hold no frame of a video that is not in it."""

    def __init__(self, dataset: Videos) -> None:
        self._dataset, self._durations = dataset, action_durations(dataset)
        self._by_group: dict[object, list[int]] = defaultdict(list)
        self._by_recording: dict[str, list[int]] = defaultdict(list)
        self._intervals: dict[str, dict[int, int | None]] = {}
        for position, info in enumerate(dataset.videos):
            self._by_recording[recording_of(info.name)].append(position)
            self._by_group[info.group].append(position)

    def aligned(self, position: int) -> Window:
        """Return a video of the dataset as it is."""
        label = self._dataset.videos[position].label
        is_action = _is_action(label, self._dataset)
        return Window(self._dataset.load_video(position), label, float(is_action))

    def draw(self, position: int, rng: np.random.Generator) -> Window:
        """Return a random window in or near a video. A negative is already one, and stays whole."""
        take = self.aligned(position)
        if not (take.completeness and self._durations):
            return take
        context = self._recorded(position) or self._joined(position, rng)
        start, end = self._span(context, self._durations, rng)
        chosen = range(*np.searchsorted(context.times, [start, end]))
        filled = [frame for frame in chosen if len(context.frames[frame])]
        if len(filled) < 2:
            return take
        return self._labelled(context, filled[0], filled[-1] + 1)

    def _span(
        self, context: _Context, durations: Durations, rng: np.random.Generator
    ) -> tuple[float, float]:
        first, last = context.times[np.flatnonzero(context.actions == context.own)[[0, -1]]]
        if rng.random() < _NEAR_SHARE:
            margin = typical_step(context.times[:8]) / 2
            return tuple(rng.normal([first - margin, last + margin], _JITTER * (last - first)))
        shortest, longest = np.log(durations.window_lengths[[0, -1]])
        length = np.exp(rng.uniform(shortest, longest))
        middle = context.times[rng.integers(len(context.times))]
        return middle - length / 2, middle + length / 2

    def _labelled(self, context: _Context, start: int, stop: int) -> Window:
        times, overlap, label = context.times, 0.0, None
        video = Video.from_frames(
            (context.frames[frame] for frame in range(start, stop)), timestamps=times[start:stop]
        )
        step = typical_step(video.timestamps)
        present = np.unique(context.actions[start:stop]).tolist()
        actions = [x for x in present if _is_action(context.labels.get(x), self._dataset)]
        holds_only_one = False
        for action in actions:
            first, last = times[np.flatnonzero(context.actions == action)[[0, -1]]]
            shared = min(last, times[stop - 1]) - max(first, times[start]) + step
            either = max(last, times[stop - 1]) - min(first, times[start]) + step
            if shared > overlap * either:
                overlap, label = shared / either, context.labels[action]
            holds_only_one = len(actions) == 1 and shared >= _OVERLAPS[1] * (last - first + step)
        # A stream doubts an event if the longer windows around it are 'no action'. So a window that
        # holds a whole action has its class, however much other motion surrounds that action.
        has_class = overlap >= _OVERLAP_FOR_CLASS or holds_only_one
        completeness = float(np.interp(overlap, _OVERLAPS, [0, 1]))
        return Window(video, label if has_class else None, completeness)

    def _recorded(self, position: int) -> _Context | None:
        """Return the frames from the start of the previous interval to the end of the next one.

        A neighbouring interval that is not in the dataset is left out, since it may be held out.
        The result is None for a video that is not an interval within a longer recording.
        """
        video, own = self._dataset.load_recording(position)
        labels = self._intervals_beside(position)
        if not labels or own.stop - own.start == len(video):
            return None
        actions, first, stop = np.asarray(video.frame_labels), 0, len(video)
        if len(earlier := np.flatnonzero(actions[: own.start] >= 0)):
            previous = actions[earlier[-1]]
            first = int(np.argmax(actions == previous) if previous in labels else earlier[-1] + 1)
        if len(later := own.stop + np.flatnonzero(actions[own.stop :] >= 0)):
            following = later[actions[later] == actions[later[0]]]
            stop = int(following[-1] + 1 if actions[later[0]] in labels else later[0])
        around = video.cut(first, stop)
        times = np.asarray(around.timestamps)
        return _Context(around, times, actions[first:stop], labels, int(actions[own.start]))

    def _intervals_beside(self, position: int) -> dict[int, int | None]:
        """Return the classes of the dataset's intervals in a video's recording, by their number."""
        name = recording_of(self._dataset.videos[position].name)
        if name not in self._intervals:
            labels, positions = {}, self._by_recording[name]
            for each in positions:
                video, frames = self._dataset.load_recording(each)
                if video.frame_labels is not None and frames.start is not None:
                    labels[int(video.frame_labels[frames.start])] = self._dataset.videos[each].label
            # With a `window`, several videos share an interval, and some of them may be held out.
            self._intervals[name] = labels if len(labels) == len(positions) else {}
        return self._intervals[name]

    def _joined(self, position: int, rng: np.random.Generator) -> _Context:
        """Put a take between two others of the same person, with or without rests."""
        dataset = self._dataset
        before, after = rng.choice(self._by_group[dataset.videos[position].group], 2).tolist()
        takes = [dataset.load_video(each) for each in (before, position, after)]
        step, own = typical_step(takes[1].timestamps) or 1.0, takes[1]
        frames: list[np.ndarray] = []
        steps: list[np.ndarray] = []
        actions: list[int] = []
        for number, take in enumerate(takes):
            if number and rng.random() < _REST_SHARE:
                count = 1 + int(rng.integers(max(int(_LONGEST_REST * len(own)), 1)))
                frames += _rest(takes[number - 1], count, rng)
                steps.append(np.full(count, step))
                actions += [-1] * count
            frames += [take[frame] for frame in range(len(take))]
            steps.append(np.diff(take.timestamps, prepend=take.timestamps[0] - step))
            actions += [number] * len(take)
        labels = dict(enumerate(dataset.videos[each].label for each in (before, position, after)))
        return _Context(frames, np.concatenate(steps).cumsum(), np.array(actions), labels, own=1)


def _rest(take: Video, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Make the frames of a rest after a take.

    A camera goes on seeing the last pose. A radar sees nothing, or a few flickering reflectors.
    """
    if not is_detections(np.diff(take.ends, prepend=0)) or not len(take.points):
        return [take[len(take) - 1]] * count
    reflectors = take.points[rng.integers(len(take.points), size=_MOST_REFLECTORS)]
    chances = rng.random(_MOST_REFLECTORS) * (rng.random() < 0.3)
    return [reflectors[rng.random(_MOST_REFLECTORS) < chances] for _ in range(count)]
