"""PLY files, read by plyfile. Each holds one frame."""

import io
import re
from collections.abc import Iterator
from pathlib import Path

from ..columns import Frame, from_records
from ..decoding import check_limit, decoding, library
from ..settings import ReaderSettings

_LONGEST_HEADER = 2**16


class _PlyFile(io.BufferedReader):
    """An open file whose header reads as ASCII. plyfile refuses other letters, even in comments."""

    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(path))
        self.header = super().read(_LONGEST_HEADER).partition(b'end_header')[0]
        self.seek(0)

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(size)
        is_plain = data.isascii() or self.tell() > len(self.header)
        return data if is_plain else b'?' * len(data)


def ply_frames(path: Path, settings: ReaderSettings) -> Iterator[Frame]:
    """Yield the vertices of a text or binary PLY file as one frame."""
    plyfile, size = library('plyfile'), path.stat().st_size
    check_limit('UNPACKED_BYTES', size)
    with _PlyFile(path) as stream:
        header = stream.header
        if vertices := re.search(rb'element\s+vertex\s+(\d+)', header):
            check_limit('POINTS', int(vertices[1]))
        is_text = re.search(rb'format\s+ascii', header)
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
    """Return a text PLY as ASCII, with its properties declared as doubles.

    Text often has more digits than its declared type holds. As a ``float``, a map coordinate would
    be rounded to half a metre.
    """
    text = path.read_text('utf-8-sig', errors='replace').encode('ascii', 'replace').decode()
    return io.StringIO(re.sub(r'property\s+(?!list)\w+', 'property double', text))
