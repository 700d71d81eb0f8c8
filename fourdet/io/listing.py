"""Finds a dataset's files, and reads the lists that come with them."""

import os
import re
from collections import deque
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

from fourdet.errors import FourdetError

# In take1.0002 the dot parts two numbers, and in 1.25 or scan1700000000.25 it does not.
NUMBER = re.compile(r'((?:(?<![a-zA-Z0-9])[0-9]+|[0-9]{10})\.[0-9]+|[0-9]+)')


def natural_key(name: str) -> list[str | Decimal]:
    """Sorts numbers in names by their value: 2 before 10, and 1.25 before 1.5."""
    parts = NUMBER.split(name.casefold())
    return [Decimal(part) if place % 2 else part for place, part in enumerate(parts)]


def visible_entries(folder: Path) -> list[Path]:
    """A folder's entries in natural order, less those that systems and editors leave behind."""
    names = [name for name in os.listdir(folder) if not re.match(r'\.|~\$|__MACOSX$', name)]
    return [folder / name for name in sorted(names, key=lambda name: (natural_key(name), name))]


def find_named(root: Path, pattern: str, skip: str = '') -> Iterator[tuple[re.Match[str], Path]]:
    """The files and folders under ``root`` whose names match in any case, shallowest first.

    A folder that matches ``pattern`` or ``skip`` is not entered, so its frames cost nothing.
    """
    matches = re.compile(pattern, re.IGNORECASE).fullmatch
    pending, seen = deque([root] if root.is_dir() else []), set()
    while pending:
        folder = pending.popleft()
        if (real := folder.resolve()) in seen or not os.access(folder, os.R_OK):
            continue  # Links may form a loop, and a disk's lost+found is closed.
        seen.add(real)
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if match := matches(entry.name):
                yield match, folder / entry.name
            elif entry.is_dir() and not re.fullmatch(rf'\..*|__MACOSX|{skip}', entry.name):
                pending.append(folder / entry.name)


def find_first(root: Path, pattern: str, skip: str = '') -> Path | None:
    """The shallowest file or folder whose name matches."""
    return next((path for _, path in find_named(root, pattern, skip)), None)


def read_list(path: Path, pattern: str, example: str) -> list[re.Match[str]]:
    """Match each line that is not blank, or say which one does not look like ``example``."""
    try:
        lines = path.read_text('utf-8-sig').splitlines()
    except UnicodeDecodeError as error:
        raise FourdetError(f'{path} is not UTF-8 text. Save it as that.') from error
    rows = []
    for number, line in enumerate(map(str.strip, lines), 1):
        if match := re.fullmatch(pattern, line):
            rows.append(match)
        elif line:
            raise FourdetError(f'Line {number} of {path} is {line!r}, and not like {example!r}.')
    return rows
