"""Lists and finds a dataset's files, and reads the lists of files that come with it."""

import os
import re
from collections import deque
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

from fourdet.errors import FourdetError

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
