"""Text tables with a row per point, such as CSV, TSV and XYZ files. The header is optional.

A table may instead have a row per skeleton, or be a depth image with a line per row of pixels.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..cells import is_number, parse_times
from ..columns import (
    FIRST_RETURN,
    XYZ,
    Columns,
    Frame,
    FrameBlock,
    column_name,
    from_depth,
    name_columns,
    no_points,
    plain_headers,
    plain_name,
)
from ..depth import roughness
from ..layouts import is_depth_image
from ..listing import NUMBER
from ..rows import headers_for, split_rows
from ..settings import ReaderSettings
from ..sidecars import TIMES
from ..skeletons import joint_headers, numbered_headers
from ..tables import Table, find_numbers, find_row, head_of, split_line
from . import rostopic

# A table without z comes from a 2D sensor, unless a column with one of these names may be z.
_LIKE_Z = re.compile(r'(.*_)?(z|height|depth|up|alt|altitude|elev|elevation|h)(_.*)?|.?z.?')
_TRAJECTORY = re.compile(r'(?i).*\.poses|poses?|ground_?truth|trajectory')
# RealSense's tools write these beside their frames.
_NOTES = re.compile(r'(?i).*_(depth|colou?r|infrared( \d)?)_metadata(_[\d.]+)?|.*_imu_pose')
# A line with one of these letters holds more than numbers, nan and inf.
_WORDS = re.compile('(?i)[b-dghj-mo-z]')


def _find_header(head: list[str]) -> tuple[int, str] | None:
    """Find the line that names x and y, or the joints of a skeleton, and its delimiter."""

    def names_points(cells: list[str]) -> bool:
        names = set(map(column_name, cells))
        return names >= {'x', 'y'} or names >= set(FIRST_RETURN) or bool(joint_headers(cells))

    return find_row([line if _WORDS.search(line) else '' for line in head], names_points)


def may_be_data(path: Path) -> bool:
    """Whether a ``.csv`` file may hold points, and is not a list of times or a frame's notes."""
    return not TIMES.fullmatch(path.name) and not _NOTES.fullmatch(path.stem)


def may_be_dat(path: Path) -> bool:
    """Whether a ``.dat`` file holds a table of points."""
    try:
        head_of(path)
    except ValueError:
        return False  # Many programs give this suffix to their binary files.
    return may_be_points(path)


def dat_frames(path: Path, settings: ReaderSettings) -> Iterator[Frame | FrameBlock]:
    """Yield the frames of a ``.dat`` file that has none of a TI radar's packets."""
    try:
        head_of(path)
    except ValueError:
        raise ValueError(
            "it holds neither the packets of a TI radar's serial port, nor UTF-8 text"
        ) from None
    return table_frames(path, settings)


def may_be_points(path: Path) -> bool:
    """Whether a ``.txt`` file is a table of points or an empty frame, rather than a note.

    A file without a number in its name is unlikely to be a frame. It only counts if its header
    names x, y and a frame or time column.
    """
    if _TRAJECTORY.fullmatch(path.stem) or not may_be_data(path):
        return False
    is_numbered = bool(NUMBER.search(path.stem))
    try:
        head = head_of(path)
    except ValueError:
        return is_numbered  # Keep it, so that reading it reports the fault.
    if rostopic.is_table(head) or rostopic.is_dump(head):
        return True
    if found := _find_header(head):
        names = set(map(column_name, split_line(head[found[0]], found[1])))
        return is_numbered or (bool(names & {'frame', 'time'}) and 'qw' not in names)
    return is_numbered and (bool(find_numbers(path, head, 3)) or not ''.join(head).strip())


def table_frames(path: Path, settings: ReaderSettings) -> Iterator[Frame | FrameBlock]:
    """Yield the frames of a text file. Without a frame or time column, it is a single frame."""
    yield _read_table(path, settings)


def _read_table(path: Path, settings: ReaderSettings) -> Frame | FrameBlock:
    head = head_of(path)
    if rostopic.is_table(head) or rostopic.is_dump(head):
        return rostopic.read_echo(path, head, settings)
    if not ''.join(head).strip():
        return FrameBlock(no_points(), np.empty(0, np.int64))
    if found := _find_header(head):
        return split_rows(_under_header(path, head, *found, settings), settings)
    if not (numbers := find_numbers(path, head, 2 if settings.columns else 3)):
        first = head[0].strip()[:80]
        raise ValueError(
            'it has no header row with x, y and z, and no rows of numbers. It begins with '
            f'{first!r}'
        )
    table, titles = numbers
    # Titles that only number the columns of a depth image, such as V1 or Var1, are no header.
    are_numbered = all(re.fullmatch(r'\D*\d+', title) for title in titles[1:])
    if titles and are_numbered and is_depth_image((len(titles),) * 2, settings):
        titles = []
    if titles and not settings.columns:
        raise ValueError(
            f'line {table.start} is neither a row of numbers nor a header with x, y and z. If it '
            'is a header, name the columns with --columns'
        )
    places = range(len(plain_headers(len(table.headers), settings)))
    matrix = np.stack(table.read(places, decimal=settings.decimal), axis=1)
    is_square = matrix.shape[0] == matrix.shape[1] > 3
    if is_depth_image(matrix.shape, settings, is_square and 0 < roughness(matrix.ravel()) < 0.05):
        return Frame(from_depth(_without_numbering(matrix), settings))
    return split_rows(dict(zip(headers_for(matrix, settings), matrix.T, strict=True)), settings)


def _without_numbering(image: np.ndarray) -> np.ndarray:
    """Drop the first row and column of a depth image if they only count, as pandas writes them."""
    for _ in ('row', 'column'):
        first = image[0, 1:]
        if len(first) > 2 and first[0] <= 2 and (np.diff(first) == 1).all():
            image = image[1:]
        image = image.T
    return image


def _under_header(
    path: Path, head: list[str], place: int, delimiter: str, settings: ReaderSettings
) -> Columns:
    """Read the table whose header is ``head[place]``, and return its columns by header."""
    headers = split_line(head[place], delimiter)
    headers = headers[1:] if delimiter == ' ' and headers[0] in ('#', '//', '%') else headers
    # A TRC file names its frames and times one row above its coordinates.
    for column, title in enumerate(split_line(''.join(head[:place][-1:]), delimiter)[:2]):
        if not headers[column] and column_name(title) in ('frame', 'time'):
            headers[column] = title
    below, rate = split_line(''.join(head[place + 1 : place + 2]), delimiter), None
    if any(plain_name(x) == 'x' and headers.count(x) > 1 for x in headers):
        headers, rate = _motion_capture_headers(head[:place], headers, below, delimiter)
        place += 'mm' in below or 'm' in below
    joints = [header for joint in joint_headers(headers) for header in joint]
    # The joints keep their own names, which could otherwise clash, as head[x] and head[y] would.
    names = name_columns([header for header in headers if header not in joints])
    if joints:
        names |= dict(zip(joints, joints, strict=True))
    elif 'z' not in names and settings.columns:
        names = name_columns(headers := plain_headers(len(headers), settings))
    elif 'z' not in names and (like_z := list(filter(_LIKE_Z.fullmatch, names))):
        raise ValueError(
            f'it has no column z, but {names[like_z[0]]!r} may be z under another name. Name the '
            'columns with --columns'
        )
    # CloudCompare can put the number of points under the header.
    count = int(below[0]) if len(below) == 1 and re.fullmatch('[0-9]{1,12}', below[0]) else None
    table = Table(path, head, place + 1 + (count is not None), delimiter, headers)

    def places(*wanted: str) -> list[int]:
        return [headers.index(names[name]) for name in map(column_name, wanted) if name in names]

    channels, complete = places(*settings.channels), places('frame', 'time')
    coordinates = list(map(headers.index, joints)) or places(*XYZ)
    read = table.read(coordinates, channels, complete, settings.decimal)
    stored = {header: read[headers.index(header)] for header in names.values()}
    if count is not None and count != len(read[0]):
        raise ValueError(
            f'line {place + 2} announces {count:,} points, but the table has {len(read[0]):,}'
        )
    if 'label' in names and (labels := stored[names['label']]).dtype.kind == 'O':
        wrong = next((x for x in labels if x.strip() and not is_number(x)), None)
        if wrong and any(map(is_number, set(labels))):
            raise ValueError(f'its column {names["label"]} mixes numbers with the text {wrong!r}')
    if rate and 'frame' in names:
        stored['time (s)'] = stored[names['frame']] / rate
    return with_seconds(stored)


def _motion_capture_headers(
    above: list[str], headers: list[str], below: list[str], delimiter: str
) -> tuple[list[str], float | None]:
    """Complete a header of X, Y, Z, X, Y, Z from the rows around it, and find the frame rate.

    Vicon's Nexus writes the rate above the header and the units below it. OptiTrack's Motive states
    the unit in its first line.
    """
    text = ''.join(above)
    headers = numbered_headers(headers, split_line(''.join(above[-1:]), delimiter))
    stated = re.search(r'Length Units\W(\w+)', text)
    if unit := stated[1] if stated else next((x for x in below if x in ('mm', 'm')), None):
        headers = [f'{x} ({unit})' if x.endswith((' X', ' Y', ' Z')) else x for x in headers]
    rate = re.search(r'Trajectories\W+(\d+(\.\d+)?)\W', text)
    return headers, float(rate[1]) if rate else None


def with_seconds(stored: Columns) -> Columns:
    """If the time column holds dates or clock times, convert it to seconds."""
    header = name_columns([x for x in stored if column_name(x) == 'time']).get('time')
    if header is None or stored[header].dtype.kind != 'O':
        return stored
    others = {name: values for name, values in stored.items() if name != header}
    return others | {'time (s)': parse_times(list(map(str, stored[header])))}
