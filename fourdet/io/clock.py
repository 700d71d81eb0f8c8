"""Converts a recording's times, in whatever unit they are, to increasing seconds."""

import math

import numpy as np

from .columns import SMALLEST_UNIX_TIME, unit_by_size
from .settings import PER_SECOND, ReaderSettings, settle

_SENSOR_UNITS = ('s', 'ms', 'us', 'ns')
_LATEST_UNIX_TIME = 4e9
# If frames seem to be more than this many seconds apart, their times are probably in a smaller
# unit. A Unix time shows its unit by its magnitude, so it is allowed longer steps.
_LONGEST_STEP, _LONGEST_UNIX_STEP = 5, 600
# A little over a minute. Read as seconds, it is still shorter than any sensor's frame.
_LONGEST_STEP_IN_DAYS = 8e-4
# The range of seconds that a scanning sensor may take for one frame.
SHORTEST_SWEEP, LONGEST_SWEEP = 0.01, 0.5


def typical_step(times: np.ndarray) -> float:
    """Return the median forward step between ``[n]`` times, or 0 if they never increase."""
    steps = np.diff(times)
    return float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.0


def sweep_unit(duration: float) -> str | None:
    """Return the unit in which ``duration`` is a plausible length for one scan, if any."""
    fits = (u for u in _SENSOR_UNITS if SHORTEST_SWEEP <= duration / PER_SECOND[u] <= LONGEST_SWEEP)
    return next(fits, None)


def are_days(times: np.ndarray, step: float) -> bool:
    """Whether ``[n]`` times look like day numbers since 2000, as in spreadsheets or MATLAB."""
    return step < _LONGEST_STEP_IN_DAYS and (
        36_526 <= times[0] < 73_050 or 730_486 <= times[0] < 767_010
    )


def time_unit_of(times: np.ndarray, sweep: float, settings: ReaderSettings) -> str:
    """Work out the unit of times whose file does not state one.

    Args:
        times: The ``[frames]`` times.
        sweep: How long the sensor takes for one frame, in the same unit.
        settings: The reader's settings. Any ``time_unit`` is checked against ``fps``.
    """
    step, natural = typical_step(times), unit_by_size(times)
    if not step:
        return settings.time_unit or natural
    # How far the frame rate would be from the reader's in each unit, as a log ratio.
    misses = {
        u: abs(math.log(step) + math.log(settings.fps / PER_SECOND[u])) for u in _SENSOR_UNITS
    }
    closest = min(misses, key=misses.__getitem__)
    matches = misses[closest] < math.log(3)
    unix = SMALLEST_UNIX_TIME <= times.max() / PER_SECOND[natural] < _LATEST_UNIX_TIME
    if unix and matches and closest == natural:
        return natural if settings.time_unit else settle('time_unit', natural)
    if given := settings.time_unit:
        if matches and closest != given:
            raise ValueError(
                f'its frames are {step:g} {given} apart, which does not match the frame rate of '
                f'{settings.fps:g}. Pass --time-unit {closest}, or --fps '
                f'{PER_SECOND[given] / step:.3g}'
            )
        return given
    if are_days(times, step):
        return settle(
            'time_unit',
            'day',
            f"its times, such as {times[0]}, may be a spreadsheet's dates, counted in days",
        )
    if step / 2 < sweep and (unit := sweep_unit(step)):
        return settle('time_unit', unit)
    longest = _LONGEST_UNIX_STEP if unix else _LONGEST_STEP
    if step / PER_SECOND[natural] < longest or (matches and closest == natural):
        return settle('time_unit', natural)
    return settle(
        'time_unit',
        closest,
        f'its frames are {step:g} apart, but it does not state the unit of time',
    )


def frame_seconds(
    times: np.ndarray, unitless: bool, sweep: float, settings: ReaderSettings
) -> np.ndarray | None:
    """Convert ``[frames]`` times to seconds, or return None if all frames have the same time."""
    if not (np.abs(times) < 1e30).all():
        raise ValueError('some of its frames have no time')
    # Some drivers give every message the same stamp. Others time each point from the start of its
    # frame, so that every frame starts at 0.
    if len(times) > 1 and np.ptp(times) <= sweep / 2:
        return None
    return times / PER_SECOND[time_unit_of(times, sweep, settings)] if unitless else times


def rising(seconds: np.ndarray, settings: ReaderSettings) -> np.ndarray:
    """Make ``[frames]`` seconds increase. Where the clock restarts, a pause is inserted."""
    if not (np.abs(seconds) < 1e15).all():
        raise ValueError('some of its frames have no time')
    steps = np.diff(seconds, prepend=seconds[0])
    pause = ((settings.split_gap or 0) + 1) / settings.fps
    return seconds + np.cumsum(np.where(steps < 0, pause - steps, 0))
