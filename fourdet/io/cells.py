"""Numbers and times as people and spreadsheets write them.

pandas converts nearly every cell of a table. This module decides which decimal mark to give it,
and converts what it leaves as text: numbers with thousands separators, dates and clock times.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from .decoding import library
from .settings import settle

_MISSING = ('', 'na', 'n/a', '#n/a', 'null', 'none', 'nan', '-nan', '-nan(ind)')
_SIGN = '[-+\N{MINUS SIGN}]?'
_NUMBER = re.compile(
    rf'{_SIGN}((\d+([.,]\d{{3}})*([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|nan|inf)', re.IGNORECASE
)
_WHOLE = re.compile(rf'{_SIGN}\d+')
_WITH_THOUSANDS = {
    mark: re.compile(rf'{_SIGN}[1-9]\d{{0,2}}([{mark}]\d{{3}})+([^\d{mark}]\d*)?') for mark in '.,'
}
_OTHER_MARK = {'.': ',', ',': '.'}
_CLOCK = re.compile(r'(?:(\d{1,3}):)?(\d{1,3}):(\d\d(?:\.\d+)?)')
_DATE = re.compile(r'\d{4}-\d\d-\d\d')


def is_number(cell: str) -> bool:
    """Whether a cell is a number, with either decimal mark."""
    return bool(_NUMBER.fullmatch(cell.strip()))


def is_missing(cell: str) -> bool:
    """Whether a cell is empty, or a word such as ``n/a`` that stands for no value."""
    return cell.strip().casefold() in _MISSING


def is_date_or_time(cell: str) -> bool:
    """Whether a cell is an ISO date, or a clock time such as ``12:30:01.5``."""
    return bool(_DATE.match(cell := cell.strip()) or _CLOCK.fullmatch(cell.replace(',', '.')))


def first_decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark of the first number that has one."""
    marks = (re.findall('[.,]', cell) for cell in cells if is_number(cell))
    return next((found[-1] for found in marks if found), None)


def ambiguous_number(
    cells: Iterable[str], coordinates: Iterable[str], delimiter: str
) -> str | None:
    """Return a cell such as ``1,200`` if nothing shows whether it means 1.2 or 1200.

    Args:
        cells: All the cells. One such as ``0,5`` shows that the comma is a decimal mark.
        coordinates: The cells of x, y and z. A whole number such as ``850`` among them suggests
            that the mark separates thousands.
        delimiter: What separates the cells. A point can only separate thousands in a table with
            semicolons, and a comma is always suspect in a table with commas.
    """
    example = None
    for cell in cells:
        if ('.' in cell or ',' in cell) and is_number(cell):
            example = example or cell
            if not _WITH_THOUSANDS[',' if ',' in example else '.'].fullmatch(cell.strip()):
                return None
    if example is None or ('.' in example and (delimiter != ';' or ',' in example)):
        return None
    has_whole_number = any(_WHOLE.fullmatch(cell.strip()) for cell in coordinates)
    return example if delimiter == ',' or has_whole_number else None


class NumberFormat(NamedTuple):
    """How a file writes its numbers.

    Attributes:
        decimal: The decimal mark, ``'.'`` or ``','``.
        thousands: Whether the other mark may separate thousands. That takes ``--decimal``.
    """

    decimal: str
    thousands: bool

    @classmethod
    def of(cls, cells: Sequence[str], coordinates: Iterable[str], delimiter: str) -> 'NumberFormat':
        """Find the format of a file's cells. The arguments are :func:`ambiguous_number`'s."""
        if example := ambiguous_number(cells, coordinates, delimiter):
            doubt = f'the mark in {example!r} could be a decimal mark or a thousands separator'
            return cls(settle('decimal', '.' if ',' in example else ',', doubt), thousands=True)
        return cls(first_decimal_mark(cells) or '.', thousands=False)

    def parse(self, cell: str) -> float:
        """Convert a cell. A missing value gives NaN."""
        if is_missing(cell):
            return np.nan
        if not is_number(cell):
            raise ValueError(f'{cell!r} is not a number')
        text, other = cell.strip().replace('\N{MINUS SIGN}', '-'), _OTHER_MARK[self.decimal]
        if self.thousands and _WITH_THOUSANDS[other].fullmatch(text):
            text = text.replace(other, '')
        if other in text or text.count(self.decimal) > 1:
            raise ValueError(
                f'{cell!r} does not fit the decimal mark {self.decimal!r}. Use one decimal mark '
                'throughout, and name it with --decimal if there are thousands separators'
            )
        return float(text.replace(',', '.'))


def parse_times(cells: Sequence[str]) -> np.ndarray:
    """Convert ISO dates or clock times to ``[n]`` seconds."""
    isoparse = library('dateutil.parser').isoparse
    seconds = {}
    for cell in dict.fromkeys(cells):
        text = cell.strip().replace(',', '.')
        if clock := _CLOCK.fullmatch(text):
            seconds[cell] = 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3])
            continue
        try:
            seconds[cell] = isoparse(text if _DATE.match(text) else '').timestamp()
        except (ValueError, OverflowError):
            raise ValueError(
                f'the time {cell!r} is not a number, an ISO date or a time of the form hh:mm:ss'
            ) from None
    return np.array([seconds[cell] for cell in cells])
