"""ROS messages saved as text by ``rostopic echo``: as a table with ``-p``, or else as YAML."""

import csv
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from ..columns import Columns, FrameBlock, from_headed, in_one_unit, no_points
from ..decoding import decoding, library
from ..rows import split_rows
from ..settings import ReaderSettings
from ..tables import Table, open_text, split_line
from .ros import cloud_columns

_STAMP, _ARRIVAL = 'header.stamp', '%time'


def is_table(head: list[str]) -> bool:
    """Whether a file's first lines come from ``rostopic echo -p`` of points, and not of poses."""
    first = ''.join(head[:1])
    return first.startswith('%time,field') and not re.search(r'\.orientation\.|\.rotation\.', first)


def is_dump(head: list[str]) -> bool:
    """Whether a file's first lines come from ``rostopic echo`` of one point per message."""
    return {'header', 'x', 'y'} <= {line.partition(':')[0] for line in head if ':' in line}


def read_echo(path: Path, head: list[str], settings: ReaderSettings) -> FrameBlock:
    """Read the frames of messages that each hold a point, a list of points or a ``PointCloud2``."""
    if not is_table(head):
        return split_rows(_dumped_points(path), settings)
    headers = [name.removeprefix('field.') for name in split_line(head[0], ',')]
    if 'point_step' in headers or any(re.fullmatch(r'\w+0(\.\w+)?\.x', x) for x in headers):
        return _clouds(path, headers, settings)
    names = [name.rpartition('.')[2] for name in headers]
    names = [x if names.count(x) == 1 else full for x, full in zip(names, headers, strict=True)]
    if not {'x', 'y'} <= set(names):
        raise ValueError(f'its messages have no x and y, only {headers[:12]}')
    coordinates = [names.index(axis) for axis in 'xyz' if axis in names]
    clocks = [0, headers.index(_STAMP)] if _STAMP in headers else [0]
    read = Table(path, head, 1, ',', headers).read(coordinates, clocks, decimal='.')
    stamps = read[clocks[-1]]
    stored = {
        name: read[place]
        for place, name in enumerate(names)
        if not headers[place].startswith(('header.', _ARRIVAL))
    }
    return split_rows(stored | {'time (ns)': stamps if stamps.all() else read[0]}, settings)


def _clouds(path: Path, headers: list[str], settings: ReaderSettings) -> FrameBlock:
    """Read a table with one frame per row.

    The length of a row depends on its number of points, so the header only fits the first row.
    """
    frames, times = [], []
    with open_text(path) as stream:
        for line, cells in enumerate(csv.reader(stream), 1):
            if line > 1 and cells:
                with decoding(f'message on line {line}'):
                    named = dict(zip(headers, cells, strict=False))
                    times.append((int(named.get(_STAMP, 0)) or int(named[_ARRIVAL])) / 1e9)
                    read = _packed_points if 'point_step' in named else _listed_points
                    frames.append(from_headed(read(headers, cells), settings))
    filled = [frame for frame in frames if len(frame['x'])] or [no_points()]
    with decoding('list of messages'):
        columns = {name: np.concatenate([frame[name] for frame in filled]) for name in filled[0]}
    ends = np.cumsum([len(frame['x']) for frame in frames], dtype=np.int64)
    return FrameBlock(in_one_unit(columns, {'x': 'm'}, settings), ends, None, np.array(times))


def _packed_points(headers: list[str], cells: list[str]) -> Columns:
    """Decode a ``PointCloud2``. Its bytes are the cells between ``row_step`` and the last cell."""
    named = dict(zip(headers, cells, strict=False))
    fields = [
        SimpleNamespace(
            name=named[name],
            **{key: int(named[name[:-4] + key]) for key in ('offset', 'datatype', 'count')},
        )
        for name in headers
        if re.fullmatch(r'fields\d+\.name', name)
    ]
    sizes = {name: int(named[name]) for name in ('height', 'width', 'point_step', 'row_step')}
    data = bytes(map(int, cells[headers.index('row_step') + 1 : -1]))
    big = named['is_bigendian'] in ('1', 'True')
    return cloud_columns(SimpleNamespace(fields=fields, data=data, is_bigendian=big, **sizes))


def _listed_points(headers: list[str], cells: list[str]) -> Columns:
    """Decode a list of points (``points0.x`` and so on), and any channels that follow it."""
    prefix = next(m[1] for m in (re.fullmatch(r'(\w+?)0(\.\w+)?\.x', x) for x in headers) if m)
    of_first = [name for name in headers if name.startswith(f'{prefix}0.')]
    start, width = headers.index(of_first[0]), len(of_first)
    channels = sum(bool(re.fullmatch(r'channels\d+\.name', name)) for name in headers)
    varying = sum(bool(re.match(rf'{prefix}\d+\.|channels\d+\.values', name)) for name in headers)
    count, rest = divmod(len(cells) - len(headers) + varying, width + channels)
    if count <= 0:
        return no_points()
    if rest:
        raise ValueError(f'its {len(cells)} cells do not make a whole number of points')
    stop = start + count * width
    rows = np.array(cells[start:stop]).reshape(count, width)
    columns = {}
    for header, values in zip(of_first, rows.T, strict=True):
        if re.fullmatch(r'[-+\d.e]+|nan|-?inf', values[0]):
            name = header.partition('.')[2].replace('.', '_')
            columns[name] = values.astype(np.float64)
    for first in range(stop, stop + channels * (count + 1), count + 1):
        columns[cells[first]] = np.array(cells[first + 1 : first + 1 + count], np.float64)
    return columns


def _dumped_points(path: Path) -> Columns:
    """Read messages of ``key: value`` lines that end in ``---``. An unfinished one is left out."""
    pandas = library('pandas')
    with open_text(path) as stream, decoding('dump of ROS messages'):
        lines = pandas.read_csv(
            stream, sep=':', names=['key', 'value'], dtype=object, skipinitialspace=True
        )
        ends = lines['key'] == '---'
        lines['message'] = ends.cumsum()
        lines = lines[(lines['message'] < ends.sum()) & lines['value'].notna()]
        table = lines.pivot(index='message', columns='key', values='value')[lines['key'].unique()]
        table = table.drop(columns=['seq', 'frame_id'], errors='ignore')
        numeric = pandas.to_numeric(table.iloc[0], errors='coerce').notna()
        stored = {str(key): table[key].to_numpy(np.float64) for key in table.columns[numeric]}
    for seconds, nanoseconds in (('secs', 'nsecs'), ('sec', 'nanosec')):  # ROS 1, and ROS 2.
        if seconds in stored and nanoseconds in stored:
            stored['time (s)'] = stored.pop(seconds) + stored.pop(nanoseconds) / 1e9
    return stored
