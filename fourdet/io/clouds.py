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
_PACKED = ('rgb', 'rgba')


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
    # Some programs write 1.000000 in a field of integers.
    exact = [n for n in dtype.names or () if dtype[n].kind == 'f' and n not in _PACKED]
    dtype = np.dtype([(n, dtype[n] if n in exact else 'f8') for n in dtype.names or ()])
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
            lines = _as_version_7(header.decode('utf-8-sig').splitlines())
            meta = MetaData.parse_header(lines)
        check_limit('POINTS', meta.points)
        check_limit('UNPACKED_BYTES', stream.size)
        if sum(meta.count) > _MOST_FIELDS:
            raise ValueError(f'its points have {sum(meta.count):,} values each')
        with decoding('PCD file'):
            dtype = meta.build_dtype()
        size, held = meta.points * dtype.itemsize, stream.size - len(header)
        if meta.data == 'ascii':
            return from_records(
                _with_packed_colour(_text_rows(stream, dtype, meta.points, 'PCD file'))
            )
        check_claim(size, held, packed=meta.data != 'binary')
        if size and meta.data != 'binary' and stream.read(8)[4:] != struct.pack('<I', size % 2**32):
            raise ValueError('it is damaged: its header and its data differ in size')
        stream.seek(len(header))
        with decoding('PCD file'):
            whole = io.BytesIO('\n'.join([*lines, '']).encode() + stream.read())
            records = PointCloud.from_fileobj(whole).pc_data  # type: ignore[arg-type]
        return from_records(records)


def _as_version_7(lines: list[str]) -> list[str]:
    """A PCD header with what the library needs, and which older ones may leave out."""
    given = {words[0]: words[1:] for words in map(str.split, lines) if words}
    given = {'COUNT': ['1'] * len(given['FIELDS']), 'WIDTH': given['POINTS'], **given}
    keys = ('FIELDS', 'SIZE', 'TYPE', 'COUNT', 'WIDTH', 'POINTS', 'DATA')
    return [' '.join([key, *given[key]]) for key in keys]


def _with_packed_colour(rows: np.ndarray) -> np.ndarray:
    """In text, PCL writes a packed colour as an integer, and others as the float of its bits."""
    names = rows.dtype.names or ()
    with np.errstate(all='ignore'):
        records = rows.astype([(n, 'u4' if n in _PACKED else rows.dtype[n]) for n in names])
        for name in set(names) & set(_PACKED):
            as_float = ~((rows[name] >= 1) & (rows[name] < 2**32))
            records[name][as_float] = rows[name][as_float].astype('f4').view('u4')
    return records


def read_kitti(path: Path, width: int | None = None) -> Columns:
    """float32 rows of ``width`` numbers. KITTI's end with intensity, and nuScenes' add the ring."""
    names = ['intensity', 'ring'] if path.name.lower().endswith('.pcd.bin') else ['intensity']
    columns = width or 3 + len(names)
    count, rest = divmod(path.stat().st_size, 4 * columns)
    check_limit('POINTS', count)
    values = np.fromfile(path, '<f4')
    likely = columns if width else _likely_width(values, columns)
    if rest or likely != columns:
        guess = f' ({likely} seems to fit)' if likely != columns else ''
        raise ValueError(
            f'it is truncated, or is not rows of {columns} float32: give their number with '
            f'--bin-columns{guess}'
        )
    return from_matrix(values.reshape(count, columns), names if columns == 3 + len(names) else ())


def _likely_width(values: np.ndarray, usual: int) -> int:
    """With the right width, a number resembles the one a row on much more than with a wrong one."""
    sample = values[:4096]
    if len(sample) < 512 or not (np.abs(sample) < 1e30).all():
        return usual
    steps = {n: np.abs(sample[n:] - sample[:-n]).mean(dtype='f8') for n in range(3, 9)}
    fitting = [n for n in steps if n % usual and not len(values) % n]
    best = min(fitting, key=steps.__getitem__, default=usual)
    return best if steps[best] < steps[usual] / 2 else usual
