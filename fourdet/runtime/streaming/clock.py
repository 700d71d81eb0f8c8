"""From a sensor's timestamps, whatever is wrong with them, to seconds that never go back."""

import math
from collections import deque

import numpy as np

from fourdet.errors import FourdetError
from fourdet.io import RecordingReader
from fourdet.io.columns import unit_by_size
from fourdet.io.settings import PER_SECOND

from .faults import StreamLog

_UNITS = {'s': 'seconds', 'ms': 'milliseconds', 'us': 'microseconds', 'ns': 'nanoseconds'}
# So many steps in a row must agree before the clock is judged by them.
_EVIDENCE = 5
# Frames are never this many times further apart than the frame rate says, except in a smaller unit.
_SLOWEST = 100
# A step of so many frames is a gap.
_GAP = 5
# A shorter step back, in seconds, is a frame that came late. A longer one is a restart.
_LATE = 0.5


class StreamClock:
    """Times one stream's frames.

    Args:
        reader: The model's reader. Its frame rate times the frames that have no usable stamp.
        log: Takes the counts and warnings.

    Attributes:
        origin: Subtract this from the latest frame's seconds to get those since the first frame.
            When the sensor's clock is reset, it shifts so that the count goes on.
    """

    def __init__(self, reader: RecordingReader, log: StreamLog) -> None:
        self._fps, self._log = reader.fps, log
        self._pause = ((reader.split_gap or 0) + 1) / reader.fps
        self._now: float | None = None
        self.origin = 0.0
        self._last_stamp: float | None = None
        self._first_stamp: float | None = None
        self._repeats = 0
        self._steps: deque[float] = deque(maxlen=_EVIDENCE)
        self._unit: str | None = None
        self._is_confirmed = False

    def tick(self, timestamp: float | None) -> tuple[float, bool]:
        """The next frame's seconds, and whether time starts again with it."""
        by_rate = 0.0 if self._now is None else self._now + 1 / self._fps
        if timestamp is None:
            self._now = by_rate
            return by_rate, False
        stamp = _finite_number(timestamp)
        step = None if self._last_stamp is None else stamp - self._last_stamp
        self._last_stamp = stamp
        self._repeats = self._repeats + 1 if step == 0 else 0
        restarts = step is not None and step > 0 and self._changes_unit(step, stamp)
        per_second = PER_SECOND[self._unit or unit_by_size(np.array([stamp]))]
        seconds = stamp / per_second
        if self._now is None:
            self._now = self.origin = seconds
            self._first_stamp = stamp
        elif restarts:  # The earlier stamps were read in the wrong unit.
            self._restart(seconds, self._now)
            if self._first_stamp is not None:
                self.origin = self._first_stamp / per_second
        elif step == 0:
            self._now = by_rate if self._is_stuck(stamp) else self._now
        elif (seconds < self._now) if step is None else (step < 0):
            restarts = self._goes_back(seconds, self._now)
            if restarts:
                self._restart(seconds, self._now)
                self._first_stamp = None
        else:
            self._log.counts['gaps'] += (seconds - self._now) * self._fps >= _GAP
            self._now = max(seconds, self._now)
        return self._now, restarts

    def _restart(self, seconds: float, before: float) -> None:
        """Go on from a new time, one pause after the last frame, as a recording's reader does."""
        self.origin += seconds - before - self._pause
        self._now = seconds

    def _is_stuck(self, stamp: float) -> bool:
        self._log.counts['repeated_timestamps'] += 1
        if self._repeats >= _EVIDENCE:
            self._log.warn(
                'stuck clock',
                f'the clock stands still: one frame after another has the timestamp {stamp:.15g}. '
                f'They are taken to come at {self._fps:g} a second. Give each its time in seconds',
            )
        return self._repeats >= _EVIDENCE

    def _goes_back(self, seconds: float, now: float) -> bool:
        self._log.counts['backward_timestamps'] += 1
        restarts = now - seconds > _LATE
        outcome = 'Time starts again from there' if restarts else 'That frame takes the later time'
        self._log.warn(
            'restart' if restarts else 'late frame',
            f'the timestamps go backward: {seconds:.3f} s follows {now:.3f} s. {outcome}',
        )
        return restarts

    def _changes_unit(self, step: float, stamp: float) -> bool:
        """Compare the steps with the frame rate, until they have once fitted it as they are."""
        self._steps.append(step)
        if self._is_confirmed or len(self._steps) < _EVIDENCE:
            return False
        unit, *others = {self._unit_of(step) for step in self._steps}
        if others:
            return False
        usual, typical = unit_by_size(np.array([stamp])), float(np.median(self._steps))
        before, self._unit = self._unit or usual, None if unit == usual else unit
        if unit != usual:
            self._log.warn(
                'unit',
                f'the timestamps are {typical:.4g} apart at {self._fps:g} frames a second, so they '
                f'seem to be {_UNITS[unit]}, and are read as such. Give seconds: divide them by '
                f'{PER_SECOND[unit]:,.0f}',
            )
        elif min(self._steps) / PER_SECOND[unit] * self._fps >= _GAP:
            self._log.warn(
                'rate',
                f'the frames are {typical / PER_SECOND[unit]:.4g} seconds apart, and the model '
                f'takes {self._fps:g} a second. If the timestamps are frame numbers or clock '
                'ticks, give seconds',
            )
        else:
            self._is_confirmed = True
        return unit != before

    def _unit_of(self, step: float) -> str:
        return next((u for u in _UNITS if step / PER_SECOND[u] * self._fps < _SLOWEST), 'ns')


def _finite_number(timestamp: float) -> float:
    try:
        stamp = float(timestamp)
    except (TypeError, ValueError):
        stamp = math.nan
    if not math.isfinite(stamp):
        raise FourdetError(f'The timestamp {timestamp!r} is no number of seconds.')
    return stamp
