"""The Point Cloud Library's PCD files, read by pypcd4. Each holds one frame."""

import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np

from ..columns import Frame, from_records
from ..decoding import check_complete, check_limit, decoding, library
from ..settings import ReaderSettings

_PACKED_COLOURS = ('rgb', 'rgba')
_MOST_HEADER_LINES = 1000


def pcd_frames(path: Path, settings: ReaderSettings) -> Iterator[Frame]:
    """Yield the points of a text, binary or compressed PCD file as one frame."""
    pypcd4 = library('pypcd4')
    check_limit('UNPACKED_BYTES', path.stat().st_size)
    with path.open('rb') as stream:
        with decoding('PCD file'):
            header = _read_header(stream)
            count, is_text = int(header[b'POINTS'][0]), header[b'DATA'] == [b'ascii']
        check_limit('POINTS', count)
        data = stream.read()
    if is_text:
        # As float32, map coordinates and packed colours would lose their last digits.
        fields = len(header[b'FIELDS'])
        header |= {b'SIZE': [b'8'] * fields, b'TYPE': [b'F'] * fields}
        data = _as_lines(map(bytes.split, data.splitlines()))
        check_complete(count, data.count(b'\n'), 'points')
    with decoding('PCD file'):
        whole = io.BytesIO(_as_lines([key, *words] for key, words in header.items()) + data)
        records = np.atleast_1d(pypcd4.PointCloud.from_fileobj(whole).pc_data)[:count]
    check_complete(count, len(records), 'points')
    is_compressed = header[b'DATA'][0].endswith(b'compressed')
    if count and is_compressed and int.from_bytes(data[4:8], 'little') != records.nbytes:
        raise ValueError('it is damaged: its header and its compressed data differ in size')
    yield Frame(from_records(_with_packed_colour(records) if is_text else records))


def _read_header(stream: IO[bytes]) -> dict[bytes, list[bytes]]:
    """Read a header, and fill in the entries that PCL treats as optional but pypcd4 requires."""
    given = {}
    for words in filter(None, map(bytes.split, islice(stream, _MOST_HEADER_LINES))):
        given[words[0].upper()] = words[1:]
        if b'DATA' in given:
            break
    if b'POINTS' not in given:
        given[b'POINTS'] = [
            b'%d' % (int(given[b'WIDTH'][0]) * int(given.get(b'HEIGHT', [b'1'])[0]))
        ]
    return {
        b'FIELDS': given[b'FIELDS'],
        b'SIZE': given[b'SIZE'],
        b'TYPE': [letter.upper() for letter in given[b'TYPE']],
        b'COUNT': given.get(b'COUNT', [b'1'] * len(given[b'FIELDS'])),
        b'WIDTH': given[b'POINTS'],
        b'POINTS': given[b'POINTS'],
        b'DATA': [given[b'DATA'][0].lower()],
    }


def _as_lines(rows: Iterator[list[bytes]]) -> bytes:
    """Join words with single spaces, the only separator that pypcd4 accepts."""
    return b''.join(b' '.join(words) + b'\n' for words in rows if words)


def _with_packed_colour(rows: np.ndarray) -> np.ndarray:
    """Restore the bits of a packed colour that was read from text.

    PCL writes those bits as an integer, and other programs write them as a float.
    """
    names = rows.dtype.names or ()
    with np.errstate(all='ignore'):
        records = rows.astype([(n, 'u4' if n in _PACKED_COLOURS else rows.dtype[n]) for n in names])
        for name in set(names) & set(_PACKED_COLOURS):
            as_float = ~((rows[name] >= 1) & (rows[name] < 2**32))
            records[name][as_float] = rows[name][as_float].astype('f4').view('u4')
    return records
