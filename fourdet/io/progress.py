"""Reports slow work to the user, with a notice or with a progress bar."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Notice(str):
    """An INFO message that a run prints on the screen as well as in its log file."""


class Bar:
    """A progress bar. ``total`` may be 0 while the size of the job is unknown."""

    def __init__(self, progress: Any, title: str, total: int) -> None:
        self.total, self._done = total, 0
        self._progress, self._task = progress, progress.add_task(title, total=total or None)

    def move_to(self, done: int) -> None:
        self._done = done
        self._progress.update(self._task, completed=done, total=self.total or None)

    # pooch expects a tqdm bar, and calls these methods on it.
    def update(self, more: int = 1) -> None:
        self.move_to(self._done + more)

    def reset(self) -> None:
        self.move_to(0)

    def close(self) -> None:
        self._progress.refresh()


@contextmanager
def progress_bar(title: str, total: int, unit: str = 'bytes', shown: bool = True) -> Iterator[Bar]:
    """Show a bar on standard error, if that is a terminal, and remove it at the end."""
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
