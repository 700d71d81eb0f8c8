"""The columns of a manifest that say when an action starts and ends."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fourdet.io.columns import TIME_UNIT, as_seconds
from fourdet.spec.segment import Segment

_UNIT = f'(_({TIME_UNIT}))?'
TIME_COLUMNS = {
    'start': rf'(t_?|time_)?(start|begin|onset)(_?time(stamp)?)?{_UNIT}',
    'end': rf'(t_?|time_)?(end|stop|offset)(_?time(stamp)?)?{_UNIT}',
    'duration': rf'(duration|dur|length|len){_UNIT}',
    'start_frame': r'(start|begin|first)_?frame|frame_start',
    'end_frame': r'(end|stop|last)_?frame|frame_end',
    'num_frames': r'((num|n|duration|length)_?)?frames|(duration|length)_frame|frame_count',
}
_CLOCK = re.compile(r'(?:(\d{1,3}):(?=\d\d?:))?(\d{1,4}):([0-5]\d(?:[.,]\d+)?)')
_MAY_BE_THOUSANDS = re.compile(r'[1-9]\d{0,2}[.,]\d{3}')


class Cell(NamedTuple):
    """A cell's text, with the number of its line and its column's header."""

    text: str
    line: int
    header: str

    def __str__(self) -> str:
        return f'line {self.line} has {self.text!r} for {self.header}'


def segment_columns(headers: Mapping[str, str]) -> tuple[str, ...]:
    """Our names of the two columns that give the intervals, or none if there are no intervals.

    Args:
        headers: The manifest's headers as they are written, by our names for them.
    """
    if not headers.keys() & {'start', 'end', 'start_frame', 'end_frame'}:
        return ()  # A duration alone describes the whole recording.
    pairs = [('start_frame', 'end_frame'), ('start', 'end'), ('start_frame', 'num_frames')]
    pairs.append(('start', 'duration'))
    if not _time_unit(headers.get('duration', '')):
        pairs.append(('start_frame', 'duration'))
    if headers.get('end', '').casefold().startswith('offset'):  # Beside a duration, it is a start.
        pairs.append(('end', 'duration'))
    for pair in pairs:
        if headers.keys() >= {*pair, 'label'}:
            return pair
    raise ValueError(
        'intervals need label, and start and end or duration in seconds, or start_frame and '
        'end_frame or num_frames'
    )


def read_segments(
    columns: Sequence[str], rows: Sequence[Sequence[Cell]], delimiter: str
) -> list[Segment]:
    """A segment without a label for each row, from its cells in the two :func:`segment_columns`."""
    in_frames, has_duration = columns[0] == 'start_frame', not columns[1].startswith('end')
    units = [cell.header for cell in rows[0]]
    if has_duration and not _time_unit(units[1]) and _time_unit(units[0]):
        units[1] = units[0]
    usually_whole = in_frames or bool(re.match('ms|milli|micro|us|n', _time_unit(units[0])))
    _require_clear_decimals([cell for row in rows for cell in row], delimiter, usually_whole)
    segments = []
    for first, second in rows:
        if in_frames:
            start, end = _number(first), _number(second)
        else:
            start, end = _seconds(first, units[0]), _seconds(second, units[1])
        if has_duration and in_frames and not end.is_integer():
            raise ValueError(f'{second}, which beside a frame number must count frames')
        if has_duration:
            end = start + end - 1 if in_frames else start + end
        if end < start:
            raise ValueError(f'line {first.line} needs a start, and an end that is not before it')
        if in_frames:  # A manifest includes its end_frame, and a range does not.
            segments.append(Segment(frames=range(math.ceil(start), math.ceil(end) + 1)))
        else:
            segments.append(Segment(start, end))
    return segments


def _time_unit(header: str) -> str:
    """The unit that a header ends in, such as ``'ms'``, or ``''``."""
    last_word = ['', *re.findall('[a-z]+', header.casefold().replace('μ', 'u'))][-1]
    return last_word if re.fullmatch(TIME_UNIT, last_word) else ''


def _require_clear_decimals(cells: list[Cell], delimiter: str, usually_whole: bool) -> None:
    """Refuse two decimal marks, and a mark that may as well separate thousands."""
    points, commas = ([cell for cell in cells if mark in cell.text] for mark in '.,')
    advice = 'use one decimal mark, and no thousands separator'
    if points and commas:
        raise ValueError(f'{points[0]} and {commas[0]}: {advice}')
    marked = points or commas
    is_suspect = usually_whole or (commas and delimiter == ',')
    if marked and is_suspect and all(_MAY_BE_THOUSANDS.fullmatch(cell.text) for cell in marked):
        raise ValueError(f'{marked[0]}, which is ambiguous: {advice}')


def _number(cell: Cell, expected: str = 'frame number') -> float:
    try:
        value = float(cell.text.replace(',', '.').replace('\N{MINUS SIGN}', '-'))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f'{cell}, which is not a {expected}')
    return value


def _seconds(cell: Cell, header_with_unit: str) -> float:
    if clock := _CLOCK.fullmatch(cell.text):
        hours, minutes, seconds = (float(part.replace(',', '.')) for part in clock.groups('0'))
        if clock[1] is None and re.search(r'\bhh?:mm\b(?!:)', cell.header.casefold()):
            hours, minutes, seconds = minutes, seconds, 0
        return 3600 * hours + 60 * minutes + seconds
    value = _number(cell, 'number or time such as 1:05.5')
    if re.search(r'mm?:ss?\b', cell.header.casefold()):
        if value:  # A spreadsheet's fraction of a day, or 1.30 for 1:30.
            raise ValueError(f'{cell}, which is not a time such as 1:05.5')
        return value
    return float(as_seconds(np.array([value]), header_with_unit)[0])
