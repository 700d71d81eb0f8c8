"""Counts the files in a folder that were not read, so that none is left out in silence."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from .listing import visible_entries

_NAMED_KINDS = 8


class Unread(NamedTuple):
    """The files that have the same suffix, and were left out for the same reason."""

    suffix: str
    reason: str
    files: int
    example: str

    def __str__(self) -> str:
        noun = 'file' if self.files == 1 else 'files'
        kind = f'{self.suffix} {noun}' if self.suffix else f'{noun} without a suffix'
        example = self.example if self.files == 1 else f'such as {self.example}'
        return f'{self.files:,} {kind} ({example}): {self.reason}'


def unread_files(
    root: Path, used: Iterable[Path], reason: str | Callable[[Path], str | None]
) -> list[Unread]:
    """Count the files under ``root`` that are not among ``used``, the most common kind first.

    Hidden files and editors' temporary files are not counted.

    Args:
        root: The folder.
        used: The files that were read. A folder stands for everything in it, and is not entered.
        reason: Why the other files were left out. It may be a function of a file's path, which
            returns None for a file that needs no mention.

    Example:
        >>> unread = unread_files(root, paths, 'the name does not fit')  # doctest: +SKIP
        >>> print(describe_unread(unread))  # doctest: +SKIP
        Not read: 1,300 .csv files (such as back/1_back.csv): the name does not fit
    """
    kinds: dict[tuple[str, str], list[Path]] = defaultdict(list)
    for path in _files_under(root, set(used), set()):
        if why := reason if isinstance(reason, str) else reason(path):
            kinds[path.suffix.lower(), why].append(path)
    unread = [
        Unread(suffix, why, len(paths), _printable(paths[0].relative_to(root).as_posix()))
        for (suffix, why), paths in kinds.items()
    ]
    return sorted(unread, key=lambda kind: -kind.files)


def describe_unread(unread: list[Unread]) -> str:
    """Summarise the result of :func:`unread_files` in one line, which is empty if all were read."""
    parts, rest = list(map(str, unread[:_NAMED_KINDS])), unread[_NAMED_KINDS:]
    if rest:
        suffixes = ', '.join(sorted({kind.suffix or 'no suffix' for kind in rest}))
        parts.append(f'{sum(kind.files for kind in rest):,} more ({suffixes})')
    return f'Not read: {"; ".join(parts)}' if parts else ''


def _files_under(folder: Path, used: set[Path], seen: set[Path]) -> Iterator[Path]:
    if folder in used or (real := folder.resolve()) in seen or folder.name == 'lost+found':
        return
    seen.add(real)  # Symbolic links may form a loop.
    try:
        entries = visible_entries(folder)
    except PermissionError:
        yield folder
        return
    for entry in entries:
        if entry not in used:
            yield from _files_under(entry, used, seen) if entry.is_dir() else [entry]


def _printable(name: str) -> str:
    """Escape the bytes of a file name that are not UTF-8."""
    return name.encode(errors='surrogateescape').decode(errors='backslashreplace')
