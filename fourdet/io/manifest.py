"""Finds the header row of a manifest, which tells it apart from a table of points."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from .columns import plain_name
from .listing import clean_name

TEXT_COLUMNS = {
    'path': r'(file|folder|recording|video|sequence)s?(_?(name|path))?|paths',
    'label': r'(label|class|action|activity|gesture|category)(_?name)?|labels',
    'group': r'(group|subject|person|participant|user|performer)(_?(id|name))?',
    'split': r'set|subset|partition',
}
"""The columns that identify a table as a manifest, each with a pattern of its other names."""
_DELIMITERS = (';', '\t', ',', '|', ' ')
_LINES_ABOVE_HEADER = 50


class Header(NamedTuple):
    """A manifest's header row, the number of the line that it ends on, and its delimiter."""

    cells: list[str]
    line: int
    delimiter: str


class Cell(NamedTuple):
    """The text of a manifest's cell, with its line number and its column's header."""

    text: str
    line: int
    header: str

    def __str__(self) -> str:
        return f'line {self.line} has {self.text!r} for {self.header}'


def is_manifest(path: Path) -> bool:
    """Whether a table lists recordings rather than points."""
    header = None
    # A manifest in another encoding still counts, so that reading it can report the encoding.
    with suppress(OSError), path.open(encoding='utf-8-sig', errors='replace') as stream:
        header = find_header(stream)
    if header is None:
        return path.stem.lower() in ('manifest', 'labels', 'annotations')
    return 'x' not in map(plain_name, header.cells)


def find_header(lines: Iterable[str]) -> Header | None:
    """Find the first row that names a path column and a label, group or split column."""
    lines, found = list(islice(lines, _LINES_ABOVE_HEADER)), []
    for delimiter in _DELIMITERS:
        for line, cells in _rows(lines, delimiter):
            names = set(text_column_names(cells))
            if ('path' in names and names & {'label', 'group', 'split'}) or is_from_boris(cells):
                while not cells[-1]:
                    cells.pop()
                is_comment = delimiter == ' ' and cells[0] == '#'
                found.append(Header(cells[1:] if is_comment else cells, line, delimiter))
                break
    # Split at spaces, a title such as "File and label list" looks like a header, so try them last.
    return min(found, key=lambda header: (header.delimiter == ' ', header.line), default=None)


def is_from_boris(headers: Iterable[str]) -> bool:
    """Whether these are the headers of events that the annotation tool BORIS exported."""
    names = set(map(text_column_name, headers))
    is_named = 'observation_id' in names or names >= {'media_file_path', 'status'}
    return is_named and 'behavior' in names and not names >= {'path', 'label'}


def text_column_names(headers: Iterable[str]) -> list[str]:
    """Apply :func:`text_column_name`. If there is no label, take what annotation tools call it."""
    names = list(map(text_column_name, headers))
    if 'label' in names:
        return names
    return ['label' if re.fullmatch('behaviou?r|annotation', name) else name for name in names]


def text_column_name(header: str) -> str:
    """Return the header's key in :data:`TEXT_COLUMNS`, or the plain header if it has none."""
    name = plain_name(header)
    return next((ours for ours, others in TEXT_COLUMNS.items() if re.fullmatch(others, name)), name)


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's last line number and its cells, for as long as the text is a table."""
    if delimiter == ' ':
        lines = (line.strip().replace('\t', ' ') for line in lines)
    ended = (line.rstrip('\n') + '\n' for line in lines)
    reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=True)
    with suppress(csv.Error):
        for cells in reader:
            yield reader.line_num, list(map(clean_name, cells))
