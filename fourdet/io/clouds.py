"""Files that hold one frame: PLY, PCD and KITTI's ``.bin``."""

import io
import re
import struct
import warnings
from pathlib import Path

import numpy as np

from .columns import Columns, from_matrix, from_records
from .limits import check_claim, check_limit, decoding

_LONGEST_HEADER = 2**16
_MOST_FIELDS = 4096


class _BoundedFile(io.BufferedReader):
    """``read(n)`` reserves n bytes first, and the libraries take n from the file."""

    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(path))
        self.size = path.stat().st_size

    def read(self, size: int | None = -1) -> bytes:
        return super().read(self.size if size is None else min(size, self.size))

    def header(self, last_line: bytes, kind: str) -> bytes:
        """All up to the end of the line that the pattern ``last_line`` matches."""
        start = self.read(_LONGEST_HEADER)
        if not (end := re.search(rb'(?m)^' + last_line + rb'[ \t\r]*$\n?', start)):
            raise ValueError(f'it is truncated, or is no {kind}: its header does not end')
        self.seek(end.end())
        return start[: end.end()]


def _text_rows(stream: _BoundedFile, dtype: np.dtype, count: int, kind: str) -> np.ndarray:
    """Both libraries read text a row at a time or only with single spaces, so NumPy does it."""
    check_claim(2 * count * len(dtype.names or ()) - bool(count), stream.size - stream.tell())
    with decoding(kind), warnings.catch_warnings():
        warnings.simplefilter('ignore', UserWarning)  # About blank lines.
        rows = np.loadtxt(stream, dtype, max_rows=count, ndmin=1) if count else np.empty(0, dtype)
    if len(rows) != count:
        raise ValueError(f'it is truncated: it has {len(rows):,} of {count:,} points')
    return rows


def read_ply(path: Path) -> Columns:
    """The vertices of a PLY file, as text or binary."""
    from plyfile import PlyData

    with _BoundedFile(path) as stream:
        header = stream.header(b'end_header', 'PLY file')
        element = rb'(?m)^\s*element\s+(\S+)\s+(\S+)'
        with decoding('PLY file'):
            counts = {name.decode(): int(count) for name, count in re.findall(element, header)}
            empty = re.sub(element, rb'element \1 0', header.removeprefix(b'\xef\xbb\xbf'))
            layout = PlyData.read(io.BytesIO(re.sub(rb'[\x80-\xff]', b'?', empty)))
            claims = [counts[part.name] * max(len(part.properties), 1) for part in layout]
        if 'vertex' not in layout:
            raise ValueError(f'it has no element named vertex, only {list(counts)}')
        check_limit('POINTS', counts['vertex'])
        check_claim(sum(map(abs, claims)), stream.size - len(header))
        dtype = layout['vertex'].dtype(layout.byte_order)
        if dtype.hasobject or layout.elements[0].name != 'vertex':
            stream.seek(0)
            with decoding('PLY file'):
                records = PlyData.read(stream)['vertex'].data
        elif layout.text:
            records = _text_rows(stream, dtype, counts['vertex'], 'PLY file')
        else:  # The library would go on to read a mesh's faces, one at a time.
            check_claim(counts['vertex'] * dtype.itemsize, stream.size - len(header))
            records = np.fromfile(stream, dtype, counts['vertex'])
        return from_records(records)


def read_pcd(path: Path) -> Columns:
    """The points of a PCD file: text, binary or compressed."""
    from pypcd4 import MetaData, PointCloud

    with _BoundedFile(path) as stream:
        header = stream.header(rb'DATA[ \t]+\w+', 'PCD file')
        with decoding('PCD file'):
            meta = MetaData.parse_header(header.decode('utf-8-sig').splitlines())
        check_limit('POINTS', meta.points)
        if sum(meta.count) > _MOST_FIELDS:
            raise ValueError(f'its points have {sum(meta.count):,} values each')
        with decoding('PCD file'):
            dtype = meta.build_dtype()
        size, held = meta.points * dtype.itemsize, stream.size - len(header)
        if meta.data == 'ascii':
            return from_records(_text_pcd_rows(stream, dtype, meta.points))
        check_claim(size, held, packed=meta.data != 'binary')
        if size and meta.data != 'binary' and stream.read(8)[4:] != struct.pack('<I', size % 2**32):
            raise ValueError('it is damaged: its header and its data differ in size')
        stream.seek(0)
        with decoding('PCD file'):
            records = PointCloud.from_fileobj(stream).pc_data
        return from_records(records)


def _text_pcd_rows(stream: _BoundedFile, dtype: np.dtype, count: int) -> np.ndarray:
    """In text, PCL writes a packed colour as an integer, and others as the float of its bits."""

    def with_colour(kind: str) -> np.dtype:
        return np.dtype([(n, kind if n == 'rgb' else dtype[n]) for n in dtype.names or ()])

    rows = _text_rows(stream, with_colour('f8'), count, 'PCD file')
    with np.errstate(all='ignore'):
        records = rows.astype(with_colour('u4'))
        if 'rgb' in (dtype.names or ()):
            as_float = ~((rows['rgb'] >= 1) & (rows['rgb'] < 2**32))
            records['rgb'][as_float] = rows['rgb'][as_float].astype('f4').view('u4')
    return records


def read_kitti(path: Path) -> Columns:
    """float32 rows of x, y, z and intensity. nuScenes' ``.pcd.bin`` adds the ring."""
    names = ['intensity', 'ring'] if path.name.lower().endswith('.pcd.bin') else ['intensity']
    count, rest = divmod(path.stat().st_size, 4 * (3 + len(names)))
    if rest:
        raise ValueError(f'it is truncated, or is not float32 rows of x, y, z, {", ".join(names)}')
    check_limit('POINTS', count)
    return from_matrix(np.fromfile(path, '<f4').reshape(count, 3 + len(names)), names)
