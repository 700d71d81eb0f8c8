"""Reads the file that lists the times of a folder's frames, such as ``timestamps.txt``.

Each line has a time, and may also have the frame's number or file name. A header is optional.
"""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from .cells import NumberFormat, is_date_or_time, is_number, parse_times
from .columns import SMALLEST_UNIX_TIME, TIME_UNIT, column_name, plain_name, stated_times
from .settings import ReaderSettings
from .sidecars import rows_of_frames
from .tables import open_text, split_line

_FRAME = re.compile(
    r'frame|(scan|image|img|file|sample)?_?(id|idx|index|no|nr|num|number|seq)|scan'
)
_TIME = re.compile(rf'.*(time|stamp).*|ts|{TIME_UNIT}')
_DURATION = re.compile('^dt|delta|duration|exposure|interval|integration')
_NANOSECONDS = re.compile(r'(.*_)?(ns|nsecs?|nanosec|nanoseconds)')
_DATE_BEFORE_TIME = re.compile(r'(?<=\d{4}-\d\d-\d\d) (?=\d\d:)')
_UNIT_AFTER_SPACE = re.compile(r' (?=[(\[])')


def read_times(
    path: Path, files: list[Path], numbers: list, settings: ReaderSettings
) -> tuple[np.ndarray, bool]:
    """Read the time of each frame.

    Args:
        path: The list of times.
        files: The frames' files.
        numbers: The frames' numbers.
        settings: The reader's settings.

    Returns:
        The ``[frames]`` times, and whether their unit is unknown. If known, it is seconds.
    """
    headers, lines, columns = _read_cells(path, settings)
    place = _time_column(headers, columns)
    cells, others = columns[place], columns[:place] + columns[place + 1 :]
    if any(map(is_date_or_time, cells[:1])):
        times, unitless = parse_times(cells), False
    else:
        for line, cell in zip(lines, cells, strict=True):
            if not is_number(cell):
                raise ValueError(f'line {line} has {cell!r}, which is not a time')
        given = settings.decimal and NumberFormat(settings.decimal, thousands=True)
        form = given or NumberFormat.of(cells, cells, ' ')
        times, unitless = stated_times(np.array(list(map(form.parse, cells))), headers[place])
    if place + 1 < len(columns) and _are_nanoseconds(headers, columns, place):
        times, unitless = times + np.array(others.pop(place), np.float64) / 1e9, False
    return _of_frames(times, others, files, numbers), unitless


def _read_cells(
    path: Path, settings: ReaderSettings
) -> tuple[list[str], list[int], list[list[str]]]:
    """Return each column's header, which may be empty, each row's line number, and the columns."""
    with open_text(path) as stream:
        written = list(stream)
    texts = {n: text.partition('#')[0].strip(', ;\t\n') for n, text in enumerate(written, 1)}
    lines = [line for line, text in texts.items() if text]
    while lines and not any(map(_is_value, re.split(r'[\s,;|"]+', texts[lines[0]]))):
        lines.pop(0)
    if not lines:
        raise ValueError('it lists no times')
    rows = [_DATE_BEFORE_TIME.sub('T', texts[line]) for line in lines]
    delimiter = _delimiter_of(rows, settings)
    table = [split_line(row, delimiter) for row in rows]
    for line, cells in zip(lines, table, strict=True):
        if len(cells) != len(table[0]):
            raise ValueError(
                f'line {line} has {len(cells)} cells, but line {lines[0]} has {len(table[0])}'
            )
    above = next((x for x in reversed(written[: lines[0] - 1]) if x.strip()), '')
    headers = split_line(_UNIT_AFTER_SPACE.sub('', above.lstrip('# ')), delimiter)
    if len(table[0]) == 1:  # A comment above a lone column is a note, and need not be a header.
        headers = ['' if above.startswith('#') and len(headers) > 1 else ' '.join(headers)]
    elif len(headers) != len(table[0]):
        headers = [''] * len(table[0])
    return headers, lines, list(map(list, zip(*table, strict=True)))


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_date_or_time(cell)


def _delimiter_of(rows: list[str], settings: ReaderSettings) -> str:
    """Choose the delimiter. A comma may instead be the decimal mark of a lone column."""
    for delimiter in ';\t|':
        if delimiter in rows[0]:
            return delimiter
    if ',' not in rows[0] or re.search(r'[^,] +[^ ]', rows[0]) and ', ' not in rows[0]:
        return ' '
    if not all(_is_value(row.strip('"')) for row in rows):
        return ','
    halves = list(zip(*(row.split(',') for row in rows), strict=False))
    if settings.decimal or len(halves) != 2 or not all(map(_is_sorted, halves)):
        return ' '
    are_fractions = any(re.match(r'0\d', cell) for cell in halves[1])
    return ',' if any(map(_counts, halves)) and not are_fractions else ' '


def _is_sorted(cells: Sequence[str]) -> bool:
    if len(cells) < 2 or not all(map(is_number, cells)):
        return False
    steps = np.diff([float(cell) for cell in cells])
    return bool((steps > 0).all() or (steps < 0).all())


def _counts(cells: Sequence[str]) -> bool:
    """Whether cells look like frame numbers: whole numbers that mostly go up by one."""
    if not all(cell.isdecimal() and int(cell) < SMALLEST_UNIX_TIME for cell in cells):
        return False
    return len(cells) < 2 or bool((np.diff(sorted(map(int, cells))) == 1).mean() >= 0.5)


def _time_column(headers: list[str], columns: list[list[str]]) -> int:
    """Return the index of the column of times. Of several with a header, it is the first."""
    if len(columns) == 1:
        if _FRAME.fullmatch(column_name(re.split('[,;]', headers[0])[0])) and _counts(columns[0]):
            raise ValueError("it has the frames' numbers, but no times")
        return 0
    places = [n for n, header in enumerate(headers) if not _DURATION.search(plain_name(header))]
    for place in places:
        if column_name(headers[place]) == 'time' or _TIME.fullmatch(plain_name(headers[place])):
            return place
    candidates = [
        place
        for place in places
        if _is_value(columns[place][0])
        and not (_FRAME.fullmatch(column_name(headers[place])) or _counts(columns[place]))
    ]
    if len(candidates) == 1 or (
        len(candidates) == 2 and _are_nanoseconds(headers, columns, candidates[0])
    ):
        return candidates[0]
    # Another measurement, such as the exposure, does not keep rising.
    ordered = [place for place in candidates if _is_sorted(columns[place])]
    if ordered and ordered == candidates[:1]:
        return ordered[0]
    raise ValueError(
        'it is not clear which of its columns holds the times. Add a header, such as: frame time'
    )


def _are_nanoseconds(headers: list[str], columns: list[list[str]], place: int) -> bool:
    """Whether the column after ``place`` adds nanoseconds to its whole seconds, as in ROS."""
    seconds, rest = columns[place : place + 2]
    if not all(cell.isdecimal() for cell in (*seconds, *rest)) or max(map(int, rest)) >= 10**9:
        return False
    if header := headers[place + 1]:
        return bool(_NANOSECONDS.fullmatch(plain_name(header)))
    return len(set(seconds)) < len(seconds) and max(map(len, rest)) == 9


def _of_frames(
    times: np.ndarray, others: list[list[str]], files: list[Path], numbers: list
) -> np.ndarray:
    """Pick each frame's time by its file name or number, if a column has those, or by position."""
    for cells in others:
        names = [PurePosixPath(cell.replace('\\', '/')).name for cell in cells]
        listed = [float(cell) if cell.isdecimal() else None for cell in cells]
        for keys, wanted in (
            (names, [x.name for x in files]),
            (names, [x.stem for x in files]),
            (listed, numbers),
        ):
            rows = dict(zip(keys, range(len(keys)), strict=True))
            if len(rows) == len(keys) and rows.keys() >= set(wanted):
                return times[[rows[key] for key in wanted]]
    return rows_of_frames(times, numbers)
