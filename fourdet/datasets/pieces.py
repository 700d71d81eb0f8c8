"""Cuts long recordings into pieces, by windows or by labelled segments, for a dataset to list."""

import dataclasses
import logging
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from mmengine.logging import print_log

from fourdet.errors import FourdetError
from fourdet.io import Recording, RecordingReader, Video
from fourdet.io.columns import SMALLEST_UNIX_TIME
from fourdet.spec.segment import Segment

from .base import VideoDataset
from .info import VideoInfo

# Timestamps are rounded, so a frame that is this little early counts as on time.
_SLACK_SECONDS = 1e-4


def check_windows(window: Any, stride: Any) -> None:
    """Refuse a ``window`` and a ``stride`` that are no durations. Either may be None."""
    if window is None and stride is not None:
        raise FourdetError('A stride is the step between windows, so give a window too.')
    for name, seconds in ('window', window), ('stride', stride):
        if seconds is not None and not (
            isinstance(seconds, int | float) and 0 < seconds < math.inf
        ):
            raise FourdetError(f'The {name} must be a number of seconds above 0, got {seconds!r}.')


def window_spans(times: np.ndarray, window: float, stride: float | None) -> list[tuple[int, int]]:
    """The first frame, and the one after the last, of each window. A last one ends with the frames.

    Args:
        times: ``[frames]`` seconds. Frames that last no longer than a window stay whole.
        stride: The seconds between the windows' starts. By default they do not overlap.
    """
    times = times - times[0]
    stops = np.searchsorted(times, times + window - _SLACK_SECONDS).tolist()
    last = stops.index(len(times)) if len(times) in stops else len(times) - 1
    strides = np.floor((times[:last] + _SLACK_SECONDS) / (stride or window))
    starts = np.unique(strides, return_index=True)[1].tolist()
    return [*((start, stops[start]) for start in starts), (last, len(times))]


def recording_of(video: str) -> str:
    """The name of the recording that a video is, or is a piece of."""
    return re.sub(r'\[\d+:\d+\]$', '', video)


def as_segments(spans: Iterable[tuple[int, int]], label: int | None) -> list[Segment]:
    """Segments with one label, from the position of each one's first frame and of the next one."""
    return [Segment(frames=range(start, stop), label=label) for start, stop in spans]


class PieceDataset(VideoDataset):
    """Caches each recording whole. ``_cut_all`` then makes a video of each of its pieces.

    Args:
        min_frames: Leave out stretches between pauses that have fewer frames.
    """

    reader: RecordingReader

    def __init__(self, *args: Any, min_frames: int = 3, **kwargs: Any) -> None:
        self.min_frames = min_frames
        self._spans: dict[str, tuple[str, int, int]] = {}
        self._wholes: dict[str, VideoInfo] = {}
        super().__init__(*args, **kwargs)

    def _marked_spans(self, whole: VideoInfo, video: Video) -> list[Segment] | None:
        """The pieces that labels mark in a recording. With None it is cut at its pauses."""
        return None

    def _windowed(self, whole: VideoInfo, video: Video, spans: list[Segment]) -> list[Segment]:
        """The pieces, with any that are too long cut again."""
        return spans

    def _cut_all(self, wholes: list[VideoInfo]) -> list[list[VideoInfo]]:
        """Each recording's pieces."""
        parts: list[list[VideoInfo]] = []
        too_short = 0
        for whole, key in zip(wholes, self._cache_all(wholes), strict=True):
            video, self._wholes[key] = self._cached_table(key), whole
            if (spans := self._marked_spans(whole, video)) is None:
                pieces = as_segments(self.reader.pieces(video), whole.label)
                spans = [piece for piece in pieces if len(piece.frames) >= self.min_frames]
                too_short += len(pieces) - len(spans)
            parts.append([])
            for span in self._windowed(whole, video, spans):
                start, stop = span.frames.start, span.frames.stop
                name = f'{whole.name}[{start}:{stop}]'
                self._spans[name] = key, start, stop
                piece = dataclasses.replace(whole, name=name, label=span.label, part=[start, stop])
                parts[-1].append(piece)
        if too_short:
            print_log(
                f'{too_short} of {too_short + len(self._spans):,} stretches between pauses have '
                f'under min_frames={self.min_frames} frames, and are in no split.',
                'current',
                logging.WARNING,
            )
        return parts

    def whole_of(self, info: VideoInfo) -> tuple[VideoInfo, slice]:
        """The recording that a video was cut from, and the video's frames in it."""
        if info.name not in self._spans:
            return info, slice(None)
        key, start, stop = self._spans[info.name]
        return self._wholes[key], slice(start, stop)

    def prepare(self, workers: int = 1) -> np.ndarray:
        if not self._spans:
            return super().prepare(workers)
        spans = [self._spans[info.name] for info in self.videos]
        ends = {key: self._cached_table(key).ends for key in {key for key, _, _ in spans}}
        sizes = (np.diff(ends[key], prepend=0)[start:stop] for key, start, stop in spans)
        return np.array([(len(size), (size == 0).sum()) for size in sizes])

    def load_video(self, position: int) -> Any:
        if not self._spans:
            return super().load_video(position)
        key, start, stop = self._spans[self.videos[position].name]
        return dataclasses.replace(self._cached_video(key).cut(start, stop), frame_labels=None)


_ROUNDING = 1e-5


def as_written(segment: Segment) -> tuple[float, float, bool]:
    """A segment's start and end as a manifest gives them, and whether they are frame numbers."""
    if segment.is_timed:
        return segment.start, segment.end, False
    return float(segment.frames.start), float(segment.frames.stop - 1), True


def frames_in_intervals(recording: Recording, segments: Sequence[Segment]) -> np.ndarray:
    """For each frame, the place of its segment in the list, or -1.

    Seconds count from the first frame, unless they are Unix times. Where one segment ends on the
    frame that the next starts on, that frame is the later one's.
    """
    times, intervals = recording.video.timestamps, list(map(as_written, segments))
    places = np.full(len(times), -1)
    if intervals[0][2] and (np.diff(recording.numbers) < 0).any():
        raise ValueError('its frame counter restarts, so give its intervals in seconds')
    elapsed, latest = times - times[0], -np.inf
    for place in sorted(range(len(intervals)), key=intervals.__getitem__):
        start, end, in_frames = intervals[place]
        clock = recording.numbers if in_frames else times if start > SMALLEST_UNIX_TIME else elapsed
        unit = 'frames' if in_frames else 'seconds'
        after = end + 1 if in_frames else end
        first, stop = np.searchsorted(clock, [start - _ROUNDING, after - _ROUNDING])
        # An end may be rounded up. One far beyond the recording is likely in another unit.
        if first == stop or end > clock[-1] + max(np.ptp(clock) / 2, 1):
            raise ValueError(
                f'the manifest labels {start:g} to {end:g} {unit} of it, which misses its frames '
                f'from {clock[0]:g} to {clock[-1]:g}. The columns start and end are seconds, and '
                'start_frame and end_frame are frame numbers. A time such as 1:30:00 is in hours, '
                'which a spreadsheet makes of 1:30'
            )
        if start < latest - _ROUNDING:
            raise ValueError(
                f"the manifest's intervals overlap from {start:g} to {latest:g} {unit}"
            )
        places[first:stop], latest = place, end
    return places
