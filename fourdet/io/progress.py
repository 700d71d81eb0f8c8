"""Tells the user of slow work: with a notice, or with a bar that only a terminal shows."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Notice(str):
    """An INFO message that a run shows on the screen too, and not only in its log file."""


class Bar:
    """How much of a job is done. ``total`` may be 0 while the job's size is unknown."""

    def __init__(self, progress: Any, title: str, total: int) -> None:
        self.total, self._done = total, 0
        self._progress, self._task = progress, progress.add_task(title, total=total or None)

    def move_to(self, done: int) -> None:
        self._done = done
        self._progress.update(self._task, completed=done, total=self.total or None)

    # The remaining methods are those of tqdm that pooch calls.
    def update(self, more: int = 1) -> None:
        self.move_to(self._done + more)

    def reset(self) -> None:
        self.move_to(0)

    def close(self) -> None:
        self._progress.refresh()


@contextmanager
def progress_bar(title: str, total: int, unit: str = 'bytes', shown: bool = True) -> Iterator[Bar]:
    """A bar on standard error that counts bytes or another unit, and vanishes at the end."""
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn('{task.description}', markup=False),
        progress.BarColumn(),
        progress.DownloadColumn() if unit == 'bytes' else progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    hidden = not (shown and sys.stderr.isatty())
    console = Console(stderr=True, quiet=hidden)
    with progress.Progress(*columns, console=console, transient=True, disable=hidden) as bars:
        yield Bar(bars, title, total)
