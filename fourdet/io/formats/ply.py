"""PLY files, read by plyfile. Each holds one frame."""

import io
import re
from collections.abc import Iterator
from pathlib import Path

from ..columns import Frame, from_records
from ..libraries import library
from ..limits import check_limit, decoding
from ..settings import ReaderSettings

_LONGEST_HEADER = 2**16


def ply_frames(path: Path, settings: ReaderSettings) -> Iterator[Frame]:
    """Yield the vertices of a text or binary PLY file as one frame."""
    plyfile, size = library('plyfile'), path.stat().st_size
    check_limit('UNPACKED_BYTES', size)
    with path.open('rb') as stream:
        header = stream.read(_LONGEST_HEADER).partition(b'end_header')[0]
        if vertices := re.search(rb'element\s+vertex\s+(\d+)', header):
            check_limit('POINTS', int(vertices[1]))
        is_text = re.search(rb'format\s+ascii', header)
        stream.seek(0)
        with decoding('PLY file'):
            cloud = plyfile.PlyData.read(_with_doubles(path) if is_text else stream)
        if not is_text and b'\r\n' in header and size - stream.tell() > len(b'\r\n'):
            raise ValueError(
                'it is damaged: it was written in text mode, which changed each LF in its binary '
                'data to CR LF'
            )
    if 'vertex' not in cloud:
        raise ValueError(f'it has no element named vertex, only {[x.name for x in cloud]}')
    yield Frame(from_records(cloud['vertex'].data))


def _with_doubles(path: Path) -> io.StringIO:
    """Return a text PLY with its properties declared as doubles.

    Text often has more digits than its declared type holds. As a ``float``, a map coordinate would
    be rounded to half a metre.
    """
    text = path.read_text('utf-8-sig')
    return io.StringIO(re.sub(r'property\s+(?!list)\w+', 'property double', text))
