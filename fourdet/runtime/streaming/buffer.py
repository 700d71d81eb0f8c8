"""Stores a stream's recent frames and their times."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fourdet.io import Video
from fourdet.spec.segment import RECENT_FRAMES, Segment, end_of_frame

MOST_FRAMES = 2048


@dataclass(frozen=True)
class Frame:
    """One frame of a stream, after the reader's settings have been applied.

    Attributes:
        number: The frame's position in the stream, from 0.
        time: The frame's time on the sensor's clock, in seconds.
        points: The ``[m, 3 + F]`` float32 points that were kept.
        center: The sensor's ``[3]`` position, if the frame has a pose.
        input_rows: For each of the ``[m]`` kept points, its row in the frame that was pushed.
        input_size: The number of points that were pushed.
        time_origin: Subtract this from ``time`` to get the seconds since the stream's first frame.
    """

    number: int
    time: float
    points: np.ndarray
    center: np.ndarray | None = None
    input_rows: np.ndarray | None = None
    input_size: int = 0
    time_origin: float = 0.0


class FrameBuffer(deque[Frame]):
    """The latest frames, oldest first. When the buffer is full, each new frame drops the oldest."""

    def __init__(self, capacity: int = MOST_FRAMES) -> None:
        super().__init__(maxlen=capacity)

    def drop_before(self, time: float) -> None:
        """Drop the frames from before this time."""
        while self and self[0].time < time:
            self.popleft()


class Timeline:
    """Remembers the latest frames' times, in order to say when a segment starts and ends."""

    def __init__(self) -> None:
        self._times: deque[float] = deque(maxlen=MOST_FRAMES + RECENT_FRAMES)
        self._latest_number = 0

    def add(self, frame: Frame) -> None:
        """Record the time of the stream's next frame."""
        self._times.append(frame.time)
        self._latest_number = frame.number

    def span(self, first: Frame, last: Frame, start: float | None = None) -> dict[str, Any]:
        """Return an event's frames and times, both since the start and on the sensor's clock.

        Args:
            start: When the event starts on the sensor's clock, if that is later than ``first``.
        """
        position = len(self._times) - 1 - (self._latest_number - last.number)
        start = first.time if start is None else start
        end = end_of_frame(np.array(self._times), position)
        frames = range(first.number, last.number + 1)
        segment = Segment(start - last.time_origin, end - last.time_origin, frames)
        return segment.times_and_frames() | {'sensor_start': start, 'sensor_end': end}


def as_video(frames: Sequence[Frame]) -> Video:
    """Join frames into a video. Unlike a recording's frames, they may all be empty."""
    centers = [frame.center for frame in frames if frame.center is not None]
    return Video(
        np.concatenate([frame.points for frame in frames]),
        np.cumsum([len(frame.points) for frame in frames], dtype=np.int64),
        np.array([frame.time for frame in frames], np.float64),
        centers=np.array(centers) if len(centers) == len(frames) else None,
    )
