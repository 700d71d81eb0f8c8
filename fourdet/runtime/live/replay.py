"""A recording, played as if a sensor measured it now."""

import dataclasses
import math
import time
from collections.abc import Iterator
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np

from fourdet.errors import FourdetError
from fourdet.io import RecordingReader
from fourdet.io.clock import typical_step

from .source import LiveSource, TimedFrame, register_source

# By then any action has ended, and a counter that jumps far costs no more than this.
_MOST_FRAMES_FILLED_IN = 600


@register_source
class Replay(LiveSource):
    """Gives a recording's frames at their own pace, with their own times.

    Where a recording without times skips frame numbers, as a radar's log does when nothing
    moves, empty frames are filled in.

    Args:
        path: Anything that :class:`~fourdet.io.RecordingReader` reads. It is held in memory.
        speed: 2 plays twice as fast. ``inf`` gives every frame as soon as it is asked for.
        reader: How the file is read, and which channels. Its scale, axes, bounds and thinning
            are left to the stream, and poses are not applied.

    Example:
        >>> np.save('take.npy', np.random.rand(5, 20, 3))
        >>> [seconds for _, seconds in LiveSession(Replay('take.npy', speed=np.inf)).frames()]
        [0.0, 0.1, 0.2, 0.3, 0.4]
    """

    name = 'replay'

    def __init__(
        self, path: str | Path, speed: float = 1.0, reader: RecordingReader | None = None
    ) -> None:
        if not speed > 0:
            raise FourdetError(f'speed must be above 0, got {speed}.')
        left_out: dict[str, Any] = dict.fromkeys(('scale', 'axes', 'bounds', 'max_points'))
        reader = dataclasses.replace(reader or RecordingReader(), poses=False, **left_out)
        super().__init__(reader.channels)
        self.speed, self.can_wait = speed, math.isinf(speed)
        self._recording = reader.read(path)

    def frames(self, stop: Event) -> Iterator[TimedFrame]:
        began, first = time.monotonic(), self._recording.video.timestamps[0]
        for points, seconds in self._with_pauses_filled():
            if stop.wait(max(began + (seconds - first) / self.speed - time.monotonic(), 0)):
                return
            yield points, seconds

    def _with_pauses_filled(self) -> Iterator[TimedFrame]:
        video, origin = self._recording.video, self._recording.origin
        times, step = video.timestamps.tolist(), typical_step(video.timestamps)
        for place, seconds in enumerate(times):
            if place and step and not self._recording.timed:
                steps = min(round((seconds - times[place - 1]) / step), _MOST_FRAMES_FILLED_IN)
                for count in range(1, steps):
                    yield video[place][:0], times[place - 1] + count * step
            points = video[place]
            if origin.any():
                points = points + np.pad(origin, (0, len(self.channels)))
            yield points, seconds
