"""Tells a manifest, which lists recordings, from a table of points, by its header row."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from .columns import plain_name
from .spelling import clean_name

TEXT_COLUMNS = {
    'path': r'(file|folder|recording|video|sequence)s?(_?(name|path))?|paths',
    'label': r'(label|class|action|activity|gesture|category)(_?name)?|labels',
    'group': r'(group|subject|person|participant|user|performer)(_?(id|name))?',
    'split': r'set|subset|partition',
}
"""The columns that make a table a manifest, each with the other names that people give it."""
_DELIMITERS = (';', '\t', ',', '|', ' ')
_LINES_ABOVE_HEADER = 50


class Header(NamedTuple):
    """A manifest's header row, the number of the line that it ends on, and its delimiter."""

    cells: list[str]
    line: int
    delimiter: str


def is_manifest(path: Path) -> bool:
    """Whether a table lists recordings, and not points."""
    header = None
    # A manifest in another encoding still counts, so that reading it can report the encoding.
    with suppress(OSError), path.open(encoding='utf-8-sig', errors='replace') as stream:
        header = find_header(stream)
    if header is None:
        return path.stem.lower() in ('manifest', 'labels', 'annotations')
    return 'x' not in map(plain_name, header.cells)


def find_header(lines: Iterable[str]) -> Header | None:
    """The first row with a column for the path, and one for the label, the group or the split."""
    lines, found = list(islice(lines, _LINES_ABOVE_HEADER)), []
    for delimiter in _DELIMITERS:
        for line, cells in _rows(lines, delimiter):
            names = set(map(text_column_name, cells))
            if 'path' in names and names & {'label', 'group', 'split'}:
                while not cells[-1]:
                    cells.pop()
                is_comment = delimiter == ' ' and cells[0] == '#'
                found.append(Header(cells[1:] if is_comment else cells, line, delimiter))
                break
    # Spaces come last, since a title such as "File and label list" reads as a header with them.
    return min(found, key=lambda header: (header.delimiter == ' ', header.line), default=None)


def text_column_name(header: str) -> str:
    """The key in :data:`TEXT_COLUMNS` that a header stands for, or else the header, simplified."""
    name = plain_name(header)
    return next((ours for ours, others in TEXT_COLUMNS.items() if re.fullmatch(others, name)), name)


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The number of each row's last line, and its cells, until the text stops being a table."""
    if delimiter == ' ':
        lines = (line.strip().replace('\t', ' ') for line in lines)
    ended = (line.rstrip('\n') + '\n' for line in lines)
    reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=True)
    with suppress(csv.Error):
        for cells in reader:
            yield reader.line_num, list(map(clean_name, cells))
