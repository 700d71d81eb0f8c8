"""Tables in text files. This module finds where a table begins, and pandas reads it."""

import csv
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from .cells import NumberFormat, ambiguous_number, first_decimal_mark, is_missing, is_number
from .decoding import check_limit, library

_DELIMITERS = (';', '\t', ',', '|', ' ')
_LINES_ABOVE_TABLE, _HEAD_LINES, _MANY_COLUMNS = 50, 100, 16
# With this as its decimal mark, pandas converts whole numbers and leaves all others as text.
_UNKNOWN_MARK = '\x01'
_NOT_NUMBERS = (str, bool, np.bool_)


@contextmanager
def open_text(path: Path) -> Iterator[IO[str]]:
    """Open a UTF-8 file, with or without a byte-order mark."""
    check_limit('UNPACKED_BYTES', path.stat().st_size)
    try:
        with path.open(encoding='utf-8-sig') as stream:
            yield stream
    except UnicodeDecodeError:
        raise ValueError(
            'it is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, as "CSV UTF-8")'
        ) from None


def head_of(path: Path) -> list[str]:
    """Return a file's first lines, which are enough to find its table."""
    with open_text(path) as stream:
        return list(islice(stream, _HEAD_LINES))


def split_line(line: str, delimiter: str) -> list[str]:
    """Split a line into cells, and drop the empty cells at its end."""
    text = ' '.join(line.split()) if delimiter == ' ' else line.rstrip('\n')
    cells = []
    with suppress(csv.Error):
        cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def find_row(head: list[str], wanted: Callable[[list[str]], bool]) -> tuple[int, str] | None:
    """Find the first line whose cells pass the test ``wanted``, trying each delimiter.

    Returns:
        The index of that line and the delimiter, or None if no line passes.
    """
    for place, line in enumerate(head[:_LINES_ABOVE_TABLE]):
        for delimiter in _DELIMITERS:
            if wanted(split_line(line, delimiter)):
                return place, delimiter
    return None


class Table(NamedTuple):
    """A table that was found in a text file, and is ready to be read.

    Attributes:
        path: The file.
        head: Its first lines.
        start: The number of lines above the first row of data.
        delimiter: What separates the cells. A space stands for any run of spaces and tabs.
        headers: A name for each column, whether or not the file has a header row.
        comment: The character that starts a comment, if comments are allowed.
    """

    path: Path
    head: list[str]
    start: int
    delimiter: str
    headers: list[str]
    comment: str | None = None

    def read(
        self,
        coordinates: Sequence[int],
        numeric: Sequence[int] = (),
        complete: Collection[int] = (),
        decimal: str | None = None,
    ) -> list[np.ndarray]:
        """Read each column as an ``[n]`` array of numbers, or of strings if it holds text.

        Args:
            coordinates: The indices of the columns x, y and z, which must hold numbers.
            numeric: The indices of other columns that must hold numbers.
            complete: The indices of columns that need a number in every row, unless they hold
                only text, as a column of dates does.
            decimal: The decimal mark. By default it is taken from the file.
        """
        required = [*coordinates, *numeric]
        mark = decimal or self._evident_mark(coordinates, required)
        rows = self._read_csv(mark or _UNKNOWN_MARK)
        rows = self._without_filler(rows, required[0], drop_empty=bool(complete))
        self._require_no_long_row(rows)

        columns = [rows[place].to_numpy() for place in range(len(self.headers))]
        unconverted = {}
        for place, column in enumerate(columns):
            if column.dtype.kind in 'fiu':
                continue
            values = rows[place].dropna().unique()
            cells = [str(value) for value in values if isinstance(value, _NOT_NUMBERS)]
            words = [cell for cell in cells if not (is_missing(cell) or is_number(cell))]
            must_be_numbers = place in required or (place in complete and len(values) > len(words))
            if must_be_numbers or not words:
                unconverted[place] = cells
            else:
                columns[place] = rows[place].fillna('').astype(str).to_numpy(object)
        if unconverted:
            if mark:
                form = NumberFormat(mark, thousands=bool(decimal))
            else:
                form = self._number_format(rows, unconverted, coordinates)
            for place, cells in unconverted.items():
                columns[place] = self._to_numbers(rows[place], cells, form)

        self._require_no_short_row(columns, required)
        for place in complete:
            if columns[place].dtype.kind != 'f' or np.isfinite(columns[place]).all():
                continue
            if place not in required and np.isnan(columns[place]).all():
                columns[place] = np.full(len(rows), '', object)  # ROS's frame_id may be blank.
                continue
            line = self._line_of(rows.index[np.isfinite(columns[place]).argmin()])
            raise ValueError(f'line {line} has no value for {self.headers[place]}')
        return columns

    def _evident_mark(self, coordinates: Sequence[int], required: list[int]) -> str | None:
        """Return the decimal mark if the first rows leave no doubt about it."""
        sample = [split_line(line, self.delimiter) for line in self.head[self.start :]]

        def cells_of(places: Sequence[int]) -> list[str]:
            return [row[place] for row in sample for place in places if place < len(row)]

        cells = cells_of(required) + cells_of(range(len(self.headers)))
        if ambiguous_number(cells, cells_of(coordinates), self.delimiter):
            return None
        return first_decimal_mark(cells)

    def _read_csv(self, decimal: str) -> Any:
        """Read the rows into a data frame, with spare columns for rows that have extra cells."""
        pandas = library('pandas')
        separator = None if self.delimiter == ' ' else self.delimiter
        longest = max((len(line.split(separator)) for line in self.head[self.start :]), default=0)
        with open_text(self.path) as stream, warnings.catch_warnings():
            warnings.simplefilter('ignore', pandas.errors.DtypeWarning)
            list(islice(stream, self.start))
            try:
                return pandas.read_csv(
                    stream,
                    sep=separator or r'\s+',
                    decimal=decimal,
                    names=range(max(len(self.headers), longest)),
                    index_col=False,
                    skipinitialspace=True,
                    comment=self.comment,
                )
            except (pandas.errors.ParserError, OverflowError) as error:
                if found := re.search(r'line (\d+), saw (\d+)', str(error)):
                    raise self._wrong_width(self.start + int(found[1]), int(found[2])) from None
                raise ValueError(f'it is not a valid table ({str(error).strip()})') from None

    def _without_filler(self, rows: Any, x: int, drop_empty: bool) -> Any:
        """Drop the header where joined files repeat it, and optionally rows such as ``,,,``."""
        if rows[x].dtype.kind == 'O':
            rows = rows[~rows[x].isin([self.headers[x]])]
        return rows.dropna(how='all') if drop_empty and rows[x].hasnans else rows

    def _number_format(
        self, rows: Any, unconverted: dict[int, list[str]], coordinates: Sequence[int]
    ) -> NumberFormat:
        """Find the decimal mark from the whole table, where its first rows did not show it."""
        cells = [cell for column in unconverted.values() for cell in column]
        values = (x for place in coordinates for x in rows[place].dropna().unique())
        written = (str(x) if isinstance(x, str | int) else f'{x:.0f}' for x in values)
        return NumberFormat.of(cells, written, self.delimiter)

    def _to_numbers(self, column: Any, cells: list[str], form: NumberFormat) -> np.ndarray:
        """Convert the ``cells`` that pandas left as text in a column, or name a faulty one."""
        numbers = {}
        for cell in cells:
            try:
                numbers[cell] = form.parse(cell)
            except ValueError as error:
                line = self._line_of((column.astype(str) == cell).idxmax())
                raise ValueError(
                    f'on line {line}, under {self.headers[column.name]}, {error}'
                ) from None
        # Converted as text, a whole number that is too large for a float becomes infinite.
        return np.array([numbers[x] if x in numbers else float(str(x)) for x in column.tolist()])

    def _require_no_long_row(self, rows: Any) -> None:
        extra = rows.iloc[:, len(self.headers) :].notna().to_numpy()
        if extra.any():
            row = extra.any(axis=1).argmax()
            cells = len(self.headers) + np.flatnonzero(extra[row])[-1] + 1
            raise self._wrong_width(self._line_of(rows.index[row]), cells)

    def _require_no_short_row(self, columns: list[np.ndarray], required: list[int]) -> None:
        """Refuse a point whose row ends early, as in a truncated file. pandas pads it with NaN.

        A row may end before x, which marks an empty frame, or before a column of notes.
        """
        last = max(
            place
            for place, column in enumerate(columns)
            if place in required or (column.dtype.kind != 'O' and not np.isnan(column).all())
        )
        x = min(required)
        if (np.isnan(columns[last]) & ~np.isnan(columns[x])).any():
            for line, text in self._lines():
                cells = len(text.split(None if self.delimiter == ' ' else self.delimiter))
                if x < cells <= last and len(split_line(text, self.delimiter)) > x:
                    raise self._wrong_width(line, cells)

    def _lines(self) -> Iterator[tuple[int, str]]:
        """Yield the number and the text of each line that pandas takes for a row."""
        padding = ' \n' if self.delimiter == '\t' else ' \t\n'
        with open_text(self.path) as stream:
            for line, text in islice(enumerate(stream, 1), self.start, None):
                text = text.partition(self.comment)[0] if self.comment else text
                if text.strip(padding):
                    yield line, text

    def _line_of(self, row: int) -> int:
        """Return the line of the file that holds a row of the data frame."""
        return next(islice(self._lines(), row, None), (self.start + row + 1, ''))[0]

    def _wrong_width(self, line: int, cells: int) -> ValueError:
        fault = f'line {line} has {cells} cells, but the table has {len(self.headers)} columns'
        if cells > len(self.headers):
            fault += '. Put quotes around any cell that contains the delimiter'
        return ValueError(fault)


def _find_wide_numbers(path: Path, head: list[str]) -> Table | None:
    """Find a table of many columns that starts on the first line, and may have empty cells.

    In a depth image that pandas wrote, every row may have an empty cell for a pixel that is NaN.
    """
    for delimiter in ';\t,':
        cells = ''.join(head[:1]).rstrip('\n').split(delimiter)
        if len(cells) > _MANY_COLUMNS and all(is_number(cell) or not cell for cell in cells):
            width = max(len(line.rstrip(f'{delimiter}\n').split(delimiter)) for line in head)
            headers = [f'column {place + 1}' for place in range(width)]
            return Table(path, head, 0, delimiter, headers) if width > _MANY_COLUMNS else None
    return None


def find_numbers(path: Path, head: list[str], fewest: int) -> tuple[Table, list[str]] | None:
    """Find a table by its first row of at least ``fewest`` numbers.

    Returns:
        The table and its column titles, or None if there is no such row. The titles are the cells
        of the line above the table, and are empty unless there is one for each column.
    """
    if wide := _find_wide_numbers(path, head):
        return wide, []
    found = find_row(head, lambda cells: len(cells) >= fewest and all(map(is_number, cells)))
    if found is None:
        return None
    start, delimiter = found
    width = len(split_line(head[start], delimiter))
    while start and len(cells := split_line(head[start - 1], delimiter)) == width:
        if head[start - 1].startswith('#') or sum(map(is_number, cells)) <= width / 2:
            break
        start -= 1  # A line of mostly numbers is a row with a faulty cell, not a title.
    delimiter = ' ' if delimiter == '\t' else delimiter  # Several tabs may align one column.
    above = next((line for line in reversed(head[:start]) if split_line(line, delimiter)), '')
    titles = split_line(above.lstrip('# '), delimiter)
    headers = [f'column {place + 1}' for place in range(width)]
    return Table(path, head, start, delimiter, headers, '#'), titles if len(titles) == width else []
