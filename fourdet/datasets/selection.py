"""Chooses among a folder's recordings by the patterns of ``--include`` and ``--exclude``."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import combinations
from pathlib import Path, PurePosixPath

from fourdet.io.listing import clean_name


@dataclass(frozen=True)
class Selection:
    """Selects recordings by shell patterns, ignoring letter case.

    A pattern may match a recording's name, a folder above it, or several of those in a row.

    Args:
        include: If this is not empty, keep only the recordings that match one of its patterns.
        exclude: Leave out the recordings that match one of these patterns.

    Example:
        >>> Selection(include=['*.csv'], exclude=['calibration']).keeps('p1/calibration/a.csv')
        False
    """

    include: Sequence[str] = ()
    exclude: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in ('include', 'exclude'):
            if isinstance(patterns := getattr(self, name), str):
                object.__setattr__(self, name, [patterns])

    def keeps(self, path: str) -> bool:
        """Whether the recording with this path within the folder is kept."""
        if any(matches(path, pattern) for pattern in self.exclude):
            return False
        return not self.include or any(matches(path, pattern) for pattern in self.include)


def matches(path: str, pattern: str) -> bool:
    """Whether some consecutive parts of the path match the pattern, or are equal to it."""
    pattern, parts = as_posix(pattern).casefold(), path.casefold().split('/')
    runs = ('/'.join(parts[start:stop]) for start, stop in combinations(range(len(parts) + 1), 2))
    return any(run == pattern or fnmatchcase(run, pattern) for run in runs)


def as_posix(path: str) -> str:
    """Normalise a path that a user wrote: forward slashes, no ``./`` and no trailing slash."""
    return PurePosixPath(clean_name(path).replace('\\', '/')).as_posix()


def relative_pattern(pattern: str, root: Path) -> str:
    """Remove the data folder's path from a pattern, since tab completion puts it there."""
    absolute = Path(pattern).expanduser().resolve()
    if '/' in pattern and root in absolute.parents and not Path.cwd().is_relative_to(root):
        return absolute.relative_to(root).as_posix()
    return pattern.removeprefix(f'{root}/')
