"""Reads a manifest: a table that gives recordings their labels, groups, splits or segments."""

import dataclasses
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from fourdet.io.limits import check_limit
from fourdet.io.manifest import TEXT_COLUMNS, Header, find_header, text_column_name
from fourdet.io.spelling import clean_name, spelling_key, without_invisible
from fourdet.spec.segment import Segment

from .manifest_times import TIME_COLUMNS, Cell, read_segments, segment_columns

SPLIT_NAMES = {
    **dict.fromkeys(('train', 'training'), 'train'),
    **dict.fromkeys(('val', 'valid', 'validation', 'dev'), 'val'),
    **dict.fromkeys(('test', 'testing'), 'test'),
}
_SPREADSHEET_ERROR = re.compile(r'#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!)')


class ManifestRow(NamedTuple):
    """What one line says of a recording. A column that the manifest lacks gives None."""

    line: int
    path: str
    label: str | None
    group: str | None
    split: str | None
    segment: Segment | None
    track: int | None = None


class Manifest(NamedTuple):
    """The rows, and the headers of the columns that were read and of those that were not."""

    rows: list[ManifestRow]
    used_columns: list[str]
    unused_columns: list[str]


def read_manifest(path: Path, tracks: bool = False) -> Manifest:
    """Read a table with a ``path`` column. Raises ``ValueError`` that names the faulty line.

    Args:
        tracks: Also read the column ``track``. It is used only when subjects are cut out.
    """
    check_limit('UNPACKED_BYTES', path.stat().st_size)
    try:
        lines = without_invisible(path.read_text('utf-8-sig')).split('\n')
    except UnicodeDecodeError:
        raise ValueError('it is not UTF-8 text: save it as "CSV UTF-8"') from None
    if (header := find_header(lines)) is None:
        raise ValueError(
            'it has no header row with path, and label, group or split; it begins '
            f'{lines[0][:80]!r}'
        )
    names = list(map(_column_name, header.cells))
    timing = segment_columns(dict(zip(names, header.cells, strict=True)))
    known = [*TEXT_COLUMNS, *timing, *(['track'] if tracks else [])]
    used = [name for name in names if name in known]
    if twice := [name for name in used if used.count(name) > 1]:
        both = [cell for cell in header.cells if _column_name(cell) == twice[0]]
        raise ValueError(
            f'its header on line {header.line} has two columns for {twice[0]!r}: {both}'
        )
    table = [
        {
            name: Cell(cells[names.index(name)], line, header.cells[names.index(name)])
            for name in used
        }
        for line, cells in _rows_below(header, lines)
    ]
    if not table:
        raise ValueError('it lists no recordings')
    rows = list(map(_read_row, table))
    if timing:
        cells = [[row[name] for name in timing] for row in table]
        rows = [
            row._replace(segment=dataclasses.replace(segment, label=row.label))
            for row, segment in zip(
                rows, read_segments(timing, cells, header.delimiter), strict=True
            )
        ]
    _require_one_spelling((row.line, row.label) for row in rows)
    _require_one_spelling((row.line, row.group) for row in rows)
    written = [cell for cell in header.cells if _column_name(cell) in used]
    return Manifest(rows, written, [cell for cell in header.cells if cell and cell not in written])


def _column_name(header: str) -> str:
    name = text_column_name(re.sub(r'[(\[] *frames? *[)\]]', ' frame', header, flags=re.IGNORECASE))
    synonyms = TIME_COLUMNS | {'track': r'track_?(id|number)'}
    return next((ours for ours, others in synonyms.items() if re.fullmatch(others, name)), name)


def _rows_below(header: Header, lines: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and cells. Blank rows and repeats of the header are skipped."""
    import pandas  # It is slow to import, and most datasets have no manifest.

    width, body = len(header.cells), lines[header.line :]
    separator = r'\s+' if header.delimiter == ' ' else header.delimiter
    # Spreadsheets may write empty cells beyond the header's width, so pandas must expect them.
    widest = max([width, *(len(re.split(separator.replace('|', r'\|'), x)) for x in body)])
    try:
        table = pandas.read_csv(
            io.StringIO('\n'.join(['', *body])),
            sep=separator,
            names=range(widest),
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pandas.errors.ParserError as error:
        raise ValueError(
            f'its rows below line {header.line} cannot be read ({str(error).strip()}). Look for a '
            'quote that is never closed'
        ) from None
    line = header.line - 1
    for row in table.itertuples(index=False):
        line += 1 + sum(cell.count('\n') for cell in row)
        cells = list(map(clean_name, row))
        if any(cells[width:]):
            raise ValueError(
                f'line {line} has more cells than the header, which has {width}. Put quotes around '
                'any cell that holds the delimiter'
            )
        if any(cells) and cells[:width] != header.cells:
            yield line, cells[:width]


def _read_row(row: dict[str, Cell]) -> ManifestRow:
    for name, cell in row.items():
        if not cell.text and name != 'track':
            raise ValueError(f'line {cell.line} has no {cell.header}')
        if _SPREADSHEET_ERROR.fullmatch(cell.text):
            raise ValueError(f"{cell}, which is a spreadsheet's error")
        if '\N{ESCAPE}' in cell.text:
            raise ValueError(f"{cell}, which holds a terminal's colour codes")
    path, label, group, split = (row[name].text if name in row else None for name in TEXT_COLUMNS)
    line = row['path'].line
    if split and split.casefold() not in SPLIT_NAMES:
        raise ValueError(f'line {line} has the split {split!r}: use train, val or test')
    split, track = split and SPLIT_NAMES[split.casefold()], _read_track(row.get('track'))
    return ManifestRow(line, str(path), label, group, split, None, track)


def _read_track(cell: Cell | None) -> int | None:
    if cell is None or not cell.text:
        return None
    # pandas writes 1.0 in a column that also has blanks.
    if not (number := re.fullmatch(r'([0-9]{1,9})([.,]0+)?', cell.text)):
        raise ValueError(f'{cell}, which should be a track number, such as 0 or 1')
    return int(number[1])


def _require_one_spelling(cells: Iterable[tuple[int, str | None]]) -> None:
    """Two spellings would make two classes of one, or put a person on both sides of a split."""
    seen: dict[str, tuple[int, str]] = {}
    for line, text in cells:
        if text is not None:
            first_line, first_text = seen.setdefault(spelling_key(text), (line, text))
            if first_text != text:
                raise ValueError(
                    f'line {first_line} has {first_text!r} and line {line} has {text!r}. If they '
                    'are the same, spell them alike, and otherwise rename one'
                )
