"""A labelled stretch of time, as manifests, datasets, inference and streams all use it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fourdet.io import Recording
from fourdet.io.clock import typical_step

RECENT_FRAMES = 8
"""The usual step between frames is measured over this many of the latest ones."""
# A step between frames that is this many times the usual one counts as a gap.
_GAP = 1.5


@dataclass(frozen=True)
class Segment:
    """A stretch of a recording or a stream, given in seconds, in frames, or in both.

    Attributes:
        start: Seconds from the recording's first frame to the segment's first frame. A manifest
            may give a Unix time instead. It is NaN if only the frames are known.
        end: When the segment's last frame ends. A single frame at 10 frames a second thus makes a
            segment of 0.1 seconds, and a segment ends exactly where the next one starts.
        frames: The numbers of its frames. The range is empty if only the times are known.
        label: Its class, as a name or an index, if that is known.
        score: The probability of the label, if a model predicted it.

    Example:
        >>> Segment(0.5, 0.8, range(5, 8), 'wave').times_and_frames()
        {'start_frame': 5, 'end_frame': 7, 'start': 0.5, 'end': 0.8}
    """

    start: float = math.nan
    end: float = math.nan
    frames: range = range(0)
    label: Any = None
    score: float = 1.0

    @classmethod
    def of_recording(cls, recording: Recording, start: int, stop: int) -> 'Segment':
        """Make the segment of the frames at positions ``start:stop`` in a recording."""
        times, numbers = recording.video.timestamps, recording.numbers
        frames = range(int(numbers[start]), int(numbers[stop - 1]) + 1)
        return cls(times[start] - times[0], end_of_frame(times, stop - 1) - times[0], frames)

    @property
    def is_timed(self) -> bool:
        """Whether :attr:`start` and :attr:`end` are known."""
        return not math.isnan(self.start)

    def times_and_frames(self) -> dict[str, Any]:
        """Return the four keys that results and manifests use. ``end_frame`` is inclusive."""
        return {
            'start_frame': self.frames.start,
            'end_frame': self.frames.stop - 1,
            'start': round(float(self.start), 6),
            'end': round(float(self.end), 6),
        }


def end_of_frame(times: np.ndarray, position: int) -> float:
    """Return the time at which the frame at this position of the ``[T]`` times ends.

    A frame lasts until the next one. Before a gap and at the end, it lasts for the usual step
    between the preceding frames. A stream therefore gets the same result as a whole recording.
    """
    usual = typical_step(times[max(position + 1 - RECENT_FRAMES, 0) :][:RECENT_FRAMES])
    if position + 1 < len(times) and times[position + 1] - times[position] < _GAP * usual:
        return float(times[position + 1])
    return float(times[position] + usual)
