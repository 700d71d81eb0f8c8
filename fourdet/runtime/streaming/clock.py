"""Converts a sensor's timestamps to seconds, and copes with the usual faults of a clock."""

import math
from collections import deque

import numpy as np

from fourdet.errors import FourdetError
from fourdet.io import RecordingReader
from fourdet.io.columns import unit_by_size
from fourdet.io.settings import PER_SECOND

from .faults import StreamLog

_UNITS = {'s': 'seconds', 'ms': 'milliseconds', 'us': 'microseconds', 'ns': 'nanoseconds'}
# Conclusions about the clock need this many consecutive steps that agree.
_EVIDENCE = 5
# A step of this many frame intervals means that the timestamps are in a smaller unit.
_SLOWEST = 100
# A step of this many frame intervals counts as a gap.
_GAP = 5
# A step back of up to this many seconds is a late frame. A longer one means the clock was reset.
_LATE = 0.5


class StreamClock:
    """Gives each frame of a stream its time in seconds.

    Args:
        reader: The model's reader. Its frame rate is used for frames without a usable timestamp.
        log: Receives the counts and warnings.

    Attributes:
        origin: Subtract this from the latest frame's time to get the seconds since the first frame.
            It shifts when the sensor's clock is reset, so that this count keeps rising.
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
        """Return the next frame's time in seconds, and whether the clock restarted at it."""
        by_rate = 0.0 if self._now is None else self._now + 1 / self._fps
        if timestamp is None:
            self._now = by_rate
            return by_rate, False
        stamp = finite_timestamp(timestamp)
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
        """Continue from a new time. As in a recording, the jump counts as one pause."""
        self.origin += seconds - before - self._pause
        self._now = seconds

    def _is_stuck(self, stamp: float) -> bool:
        self._log.counts['repeated_timestamps'] += 1
        if self._repeats >= _EVIDENCE:
            self._log.warn(
                'stuck clock',
                f'the clock stands still: consecutive frames all have the timestamp {stamp:.15g}. '
                f'Assuming {self._fps:g} frames a second instead. Give each frame its own time in '
                'seconds',
            )
        return self._repeats >= _EVIDENCE

    def _goes_back(self, seconds: float, now: float) -> bool:
        self._log.counts['backward_timestamps'] += 1
        restarts = now - seconds > _LATE
        outcome = (
            'The stream starts again from the new time'
            if restarts
            else 'The late frame is given the time of the frame before it'
        )
        self._log.warn(
            'restart' if restarts else 'late frame',
            f'the timestamps go backward: {seconds:.3f} s follows {now:.3f} s. {outcome}',
        )
        return restarts

    def _changes_unit(self, step: float, stamp: float) -> bool:
        """Infer the timestamps' unit from the frame rate, and return whether it changed.

        Once the steps have matched the frame rate without conversion, the unit is no longer
        checked.
        """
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
                f'seem to be {_UNITS[unit]} and are converted. To avoid this warning, divide them '
                f'by {PER_SECOND[unit]:,.0f}',
            )
        elif min(self._steps) / PER_SECOND[unit] * self._fps >= _GAP:
            self._log.warn(
                'rate',
                f'the frames are {typical / PER_SECOND[unit]:.4g} seconds apart, but the model '
                f'expects {self._fps:g} frames a second. If the timestamps are frame numbers or '
                'clock ticks, convert them to seconds',
            )
        else:
            self._is_confirmed = True
        return unit != before

    def _unit_of(self, step: float) -> str:
        return next((u for u in _UNITS if step / PER_SECOND[u] * self._fps < _SLOWEST), 'ns')


def finite_timestamp(timestamp: float) -> float:
    """Convert a timestamp to a float. Raise ``FourdetError`` unless it is a finite number."""
    try:
        stamp = float(timestamp)
    except (TypeError, ValueError):
        stamp = math.nan
    if not math.isfinite(stamp):
        raise FourdetError(f'A timestamp must be a finite number of seconds, got {timestamp!r}.')
    return stamp
