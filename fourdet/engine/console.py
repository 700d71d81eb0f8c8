"""Formats what a run prints on the screen. The log file gets the full details."""

import logging
import os
import sys
import textwrap
import time
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from fourdet.evaluation.probes import UNTRAINED
from fourdet.io.progress import Notice

WIDTH = 100
# MMEngine's own checkpoint hook causes these warnings, and users cannot do anything about them.
_NOISE = ('"FileClient" will be deprecated', '"HardDiskBackend" is the alias')
# Without a terminal, the seconds between progress lines grow from the first value to the second.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 30, 600


def say(text: str, heading: str = '') -> None:
    """Print a wrapped paragraph, with an optional heading to its left."""
    start = f'{heading:<11} ' if heading else ''
    lines = textwrap.wrap(
        text,
        WIDTH,
        initial_indent=start,
        subsequent_indent=' ' * (len(start) or 2),
        break_long_words=False,
        break_on_hyphens=False,
    )
    print('\n'.join(lines).replace('\N{NO-BREAK SPACE}', ' '), flush=True)


def short_path(path: str | Path) -> str:
    """Return the path relative to the current folder if it is inside it, and absolute otherwise."""
    path, here = Path(path).absolute(), Path.cwd()
    return os.fspath(path.relative_to(here) if path.is_relative_to(here) else path)


def duration(seconds: float) -> str:
    """Format a duration, such as ``40 s``, ``12 min``, ``3.5 hours`` or ``2.1 days``."""
    if seconds < 100:
        return f'{seconds:.0f} s'
    if seconds < 6000:
        return f'{seconds / 60:.0f} min'
    hours = seconds / 3600
    return f'{hours:.1f} hours' if hours < 48 else f'{hours / 24:.1f} days'


def scores(metrics: Mapping[str, Any]) -> str:
    """Format the scalar metrics, each followed by an untrained model's score if that is known."""

    def number(key: str) -> str:
        value = metrics[key]
        if isinstance(value, int) or 'videos' in key:
            return f'{value:,.0f}'
        return f'{value:.2f}' if abs(value) < 1 else f'{value:.1f}'

    entries = [
        f'{key} {number(key)}'
        + (f' (untrained {number(key + UNTRAINED)})' if key + UNTRAINED in metrics else '')
        for key, value in metrics.items()
        if isinstance(value, Real) and not key.endswith((UNTRAINED, 'time'))
    ]
    return ', '.join(entry.replace(' ', '\N{NO-BREAK SPACE}') for entry in entries)


class Meter:
    """Shows progress as a bar in a terminal, and otherwise as an occasional line of text.

    Args:
        total: The number of steps in the whole job.
        done: The number of steps that were already finished, such as before a resume.
        quiet_start: Do not print a line for the first step. This suits jobs that are often short.
    """

    def __init__(self, total: int, done: int = 0, quiet_start: bool = False) -> None:
        self._total, self._first, self._start = total, done, time.monotonic()
        self._next_line = _SHORTEST_PAUSE if quiet_start else 0.0
        self._bar = None
        if sys.stdout.isatty():
            columns = (
                TextColumn('{task.description}', markup=False),
                BarColumn(30),
                TextColumn('{task.fields[status]}', markup=False),
            )
            console = Console(file=sys.stdout, soft_wrap=True)
            self._bar = Progress(*columns, console=console, transient=True, refresh_per_second=4)
            self._task = self._bar.add_task('Starting', total=total, completed=done, status='')
            self._bar.start()

    def update(self, done: float, place: str, detail: str = '') -> None:
        """Report ``done`` finished steps. ``place`` goes left of the bar, and ``detail`` right."""
        passed = time.monotonic() - self._start
        status = [f'{int(100 * done / self._total):3d}%', detail]
        if passed > 3 and done > self._first:  # The first steps are slower than the rest.
            status.append(f'{duration(passed * (self._total - done) / (done - self._first))} left')
        text = '  '.join(filter(None, status))
        if self._bar is not None:
            self._bar.update(self._task, completed=done, description=place, status=text)
        elif passed >= self._next_line:
            self._next_line = passed + min(max(passed / 2, _SHORTEST_PAUSE), _LONGEST_PAUSE)
            print(place, text, flush=True)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()


class _Screen(logging.Handler):
    def __init__(self, level: int) -> None:
        super().__init__(level)
        self._shown: set[str] = set()  # Each split of a dataset may give the same notice.

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            say(f'{record.levelname.lower()}: {record.getMessage()}')
        elif isinstance(record.msg, Notice) and record.msg not in self._shown:
            self._shown.add(record.msg)
            say(record.msg)


def route_log(logger: logging.Logger, verbose: bool) -> None:
    """Show only warnings and notices, unless ``verbose``. The log file gets everything."""
    logger.addFilter(lambda record: not str(record.msg).startswith(_NOISE))
    for handler in list(logger.handlers):
        if type(handler) is logging.StreamHandler and not verbose:
            plain = _Screen(handler.level)
            plain.filters = handler.filters
            logger.removeHandler(handler)
            logger.addHandler(plain)
        else:  # By default, logging prints a traceback for each failed write and carries on.
            handler.handleError = _raise_again  # type: ignore[method-assign]


def _raise_again(record: logging.LogRecord) -> None:
    raise  # The handler calls this from its except block.
