"""NumPy's ``.npy`` and ``.npz`` files. Reading them never runs code, even if they hold pickles."""

import math
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from ..arrays import array_frames
from ..columns import Frame, FrameBlock, Stored
from ..decoding import check_complete, check_limit, decoding
from ..paging import spool_each
from ..settings import ReaderSettings
from .pickled import unpickle_frames

_LARGEST_UNMAPPED, _PIECE_BYTES = 2**24, 2**22


def npy_frames(path: Path, settings: ReaderSettings) -> Iterator[Frame | FrameBlock]:
    """Yield the frames of an ``.npy`` file."""
    return array_frames({'data': read_npy(path)}, settings)


def npz_frames(path: Path, settings: ReaderSettings) -> Iterator[Frame | FrameBlock]:
    """Yield the frames of an ``.npz`` file."""
    return array_frames(read_npz(path), settings)


def read_npy(path: Path) -> Stored:
    """Read the array in an ``.npy`` file. A large array is memory-mapped instead of loaded."""
    size = path.stat().st_size
    check_limit('UNPACKED_BYTES', size)
    with path.open('rb') as stream:
        return _read_array(stream, size, path if size > _LARGEST_UNMAPPED else None)


def read_npz(path: Path, keys: list[str] | None = None) -> dict[str, Stored]:
    """Read all the arrays in an ``.npz`` file, or only those named in ``keys``."""
    with decoding('.npz file'):
        archive = zipfile.ZipFile(path)
    with archive:
        members = {m.filename[:-4]: m for m in archive.infolist() if m.filename.endswith('.npy')}
        if absent := [key for key in keys or () if key not in members]:
            raise ValueError(f'it holds no array named {absent[0]!r}')
        members = {key: members[key] for key in keys or members}
        size = sum(member.file_size for member in members.values())
        check_limit('UNPACKED_BYTES', size)
        arrays = _spooled(archive, members) if size > _LARGEST_UNMAPPED else {}
        for key, member in members.items():
            if key not in arrays:
                with _open(archive, member) as stream:
                    arrays[key] = _read_array(stream, member.file_size)
        return {key: arrays[key] for key in members}


def read_npz_frames(path: Path, key: str) -> list[np.ndarray]:
    """Read a list of ``[n, 3]`` frames from an ``.npz`` file.

    Args:
        path: The file.
        key: The name of a ``[T, n, 3]`` array, or of an object array with one item per frame.
    """
    return list(read_npz(path, [key])[key])


def _read_header(stream: IO[bytes], size: int) -> tuple[tuple[int, ...], bool, np.dtype]:
    """Read an array's shape, whether it is in Fortran order, and its dtype."""
    with decoding('NumPy array'):
        if np.lib.format.read_magic(stream) == (1, 0):
            shape, fortran, dtype = np.lib.format.read_array_header_1_0(stream)
        else:
            shape, fortran, dtype = np.lib.format.read_array_header_2_0(stream)
    if not dtype.hasobject:
        check_complete(math.prod(shape) * dtype.itemsize, size - stream.tell())
    return shape, fortran, dtype


def _read_array(stream: IO[bytes], size: int, map_from: Path | None = None) -> Stored:
    _, _, dtype = _read_header(stream, size)
    with decoding('NumPy array'):
        if not dtype.hasobject:
            stream.seek(0)
            return np.asarray(np.load(map_from, 'r')) if map_from else np.load(stream)
        pickled = stream.read()
    return unpickle_frames(pickled)


def _open(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    with decoding('.npz file'):
        return archive.open(member)


def _spooled(archive: zipfile.ZipFile, members: dict[str, zipfile.ZipInfo]) -> dict[str, Stored]:
    """Unpack the numeric arrays piece by piece, so that they need not fit in memory."""
    headers = {}

    def pieces(key: str, member: zipfile.ZipInfo) -> Iterator[bytes]:
        with _open(archive, member) as stream:
            _, _, dtype = header = _read_header(stream, member.file_size)
            if dtype.kind in 'fiub':
                headers[key] = header
                with decoding('.npz file'):
                    yield from iter(lambda: stream.read(_PIECE_BYTES), b'')

    data = dict(zip(members, spool_each(map(pieces, members, members.values())), strict=True))
    with decoding('NumPy array'):
        return {
            key: np.ndarray(shape, dtype, data[key].data, order='F' if fortran else 'C')
            for key, (shape, fortran, dtype) in headers.items()
        }
