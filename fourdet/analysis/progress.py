"""A progress bar that disappears when it is done, and never appears in a log file."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Item = TypeVar('Item')


def with_progress(items: Sequence[Item], activity: str) -> Iterable[Item]:
    """Iterate over the items, and show a progress bar if standard error is a terminal."""
    console = Console(stderr=True)
    return track(items, activity, console=console, transient=True, disable=not console.is_terminal)
