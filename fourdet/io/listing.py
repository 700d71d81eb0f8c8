"""Lists a dataset's files, compares their names, and counts those that were not read."""

import os
import re
import unicodedata
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from fourdet.errors import FourdetError

# NUL padding, zero-width spaces, direction marks and byte-order marks. Exporting or pasting text
# can leave them behind.
_INVISIBLE = '\0\u200b\u200e\u200f\u2060\ufeff'


def clean_name(text: str) -> str:
    """Strip outer spaces, and compose accented letters, which macOS stores as two characters."""
    return unicodedata.normalize('NFC', text).strip()


def without_invisible(text: str) -> str:
    """Remove the characters that take no room on a screen."""
    return re.sub(f'[{_INVISIBLE}]', '', text)


def spelling_key(text: str) -> str:
    """Return a key that ignores case, spacing and padding zeros: ``'S07 '`` matches ``'s7'``."""
    text = ' '.join(unicodedata.normalize('NFKC', text).casefold().split())
    leading_zeros, zero_decimals = r'(?<![\d.])0+(?=\d)', r'(?<=\d)[.,]0+$'
    return re.sub(f'{leading_zeros}|{zero_decimals}', '', text)


# The dot is a decimal point in 1.25 and scan1700000000.25, but separates two numbers in take1.0002.
NUMBER = re.compile(r'((?:(?<![a-zA-Z0-9])[0-9]+|[0-9]{10})\.[0-9]+|[0-9]+)')


def natural_key(name: str) -> list[str | Decimal]:
    """Return a sort key that orders numbers by value: 2 before 10, and 1.25 before 1.5."""
    parts = NUMBER.split(name.casefold())
    return [Decimal(part) if place % 2 else part for place, part in enumerate(parts)]


def visible_entries(folder: Path) -> list[Path]:
    """List a folder in natural order, without hidden files and editors' temporary files."""
    names = [name for name in os.listdir(folder) if not re.match(r'\.|~\$|__MACOSX$', name)]
    return [folder / name for name in sorted(names, key=lambda name: (natural_key(name), name))]


def find_named(root: Path, pattern: str, skip: str = '') -> Iterator[tuple[re.Match[str], Path]]:
    """Yield the files and folders under ``root`` whose names match, the shallowest first.

    Letter case is ignored. The search does not enter folders that match ``pattern`` or ``skip``, so
    it is fast even if they hold many frames.
    """
    matches = re.compile(pattern, re.IGNORECASE).fullmatch
    pending, seen = deque([root] if root.is_dir() else []), set()
    while pending:
        folder = pending.popleft()
        if (real := folder.resolve()) in seen or not os.access(folder, os.R_OK):
            continue  # Symbolic links may form a loop, and lost+found is not readable.
        seen.add(real)
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if match := matches(entry.name):
                yield match, folder / entry.name
            elif entry.is_dir() and not re.fullmatch(rf'\..*|__MACOSX|{skip}', entry.name):
                pending.append(folder / entry.name)


def find_first(root: Path, pattern: str, skip: str = '') -> Path | None:
    """Return the shallowest file or folder whose name matches, if there is one."""
    return next((path for _, path in find_named(root, pattern, skip)), None)


def read_list(path: Path, pattern: str, example: str) -> list[re.Match[str]]:
    """Match every non-blank line of a text file against ``pattern``.

    A line that does not match raises ``FourdetError``, which shows ``example`` as a correct line.
    """
    try:
        lines = path.read_text('utf-8-sig').splitlines()
    except UnicodeDecodeError as error:
        raise FourdetError(f'{path} is not UTF-8 text. Save it as UTF-8.') from error
    rows = []
    for number, line in enumerate(map(str.strip, lines), 1):
        if match := re.fullmatch(pattern, line):
            rows.append(match)
        elif line:
            raise FourdetError(
                f'Line {number} of {path} is {line!r}, but should look like {example!r}.'
            )
    return rows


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
