"""The frames that a stream keeps."""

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
    """A frame as a reader would give it.

    Attributes:
        number: Its place in the stream, from 0.
        time: Seconds on the sensor's clock.
        points: ``[m, 3 + F]`` float32.
        center: ``[3]`` the sensor's position, if it has a pose.
        input_rows: ``[m]`` each point's row among the ``input_size`` that were pushed.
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
    """The latest frames, oldest first. When it is full, a new one pushes out the oldest."""

    def __init__(self, capacity: int = MOST_FRAMES) -> None:
        super().__init__(maxlen=capacity)

    def drop_before(self, time: float) -> None:
        """Forget the frames that are older."""
        while self and self[0].time < time:
            self.popleft()


class Timeline:
    """Remembers the latest frames' times, in order to say when a segment starts and ends."""

    def __init__(self) -> None:
        self._times: deque[float] = deque(maxlen=MOST_FRAMES + RECENT_FRAMES)
        self._latest_number = 0

    def add(self, frame: Frame) -> None:
        """Take note of the stream's next frame."""
        self._times.append(frame.time)
        self._latest_number = frame.number

    def span(self, first: Frame, last: Frame, start: float | None = None) -> dict[str, Any]:
        """An event's times and frames, as an ``Inferencer`` gives them and on the sensor's clock.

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
    """The frames joined. Unlike a recording, they may all be empty."""
    centers = [frame.center for frame in frames if frame.center is not None]
    return Video(
        np.concatenate([frame.points for frame in frames]),
        np.cumsum([len(frame.points) for frame in frames], dtype=np.int64),
        np.array([frame.time for frame in frames], np.float64),
        centers=np.array(centers) if len(centers) == len(frames) else None,
    )
