"""Detects, counts and reports the problems in a stream's input."""

import warnings
from collections import Counter

from fourdet.io import Video
from fourdet.io.columns import Columns

from ..predictor import Predictor
from ..screening import (
    NOTHING_FOUND,
    SUSPECT_SHARE,
    InputWarning,
    cropping_fault,
    has_model_bounds,
    uncropped,
)

_FRAMES_PER_CHECK, _CHECKS = 10, 20
_COUNTED = (
    'frames',
    'gaps',
    'repeated_timestamps',
    'backward_timestamps',
    'dropped_frames',
    'dropped_points',
    'refusals',
)


class StreamLog:
    """Counts every problem, but warns only once about each kind, as a stream may run for days.

    Attributes:
        counts: The number of frames, and of each kind of problem.
        checks: If this is a list, it receives the notes from each comparison with the training
            data. Only a replay sets it, because in a live stream it would grow without limit.
    """

    def __init__(self) -> None:
        self._warned_of: set[str] = set()
        self.reset_counts()

    def reset_counts(self) -> None:
        """Set all counts to 0."""
        self.checks: list[dict] | None = None
        self.counts = Counter(dict.fromkeys(_COUNTED, 0))

    def warn(self, kind: str, text: str) -> str:
        """Warn, unless this kind of fault was reported before. Always return the message."""
        message = f'In the stream, {text}.'
        if kind not in self._warned_of:
            self._warned_of.add(kind)
            warnings.warn(message, InputWarning, stacklevel=2)
        return message


class BoundsWatch:
    """Checks whether the model's bounds crop away most points of a stream's first frames.

    That happens if the sensor uses another unit or other axes. Without this check, the stream would
    just look idle.

    Attributes:
        fault: The problem that was found. It is cleared when the bounds keep most points again.
    """

    def __init__(self, predictor: Predictor) -> None:
        self._predictor, self._reader = predictor, uncropped(predictor.reader)
        self._checks_left = _CHECKS if has_model_bounds(predictor) else 0
        self._frames: list = []
        self._kept, self.fault = 0, NOTHING_FOUND

    def see(self, columns: Columns, kept: int) -> None:
        """Record an uncropped frame, and the number of its points that the bounds ``kept``."""
        if not (self._checks_left or self.fault.faults) or not len(columns['x']):
            return
        if len(points := self._reader.points_of(columns)[0]):
            self._frames.append(points)
            self._kept += kept
        if len(self._frames) == _FRAMES_PER_CHECK:
            whole = Video.from_frames(self._frames, fps=self._reader.fps)
            if self._kept >= SUSPECT_SHARE * len(whole.points):
                self.fault = NOTHING_FOUND
            elif not self.fault.faults:
                self.fault = cropping_fault(whole, self._predictor)
            self._frames, self._kept = [], 0
            self._checks_left = max(self._checks_left - 1, 0)
