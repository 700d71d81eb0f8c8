"""Files of named arrays: ``.npy``, ``.npz``, ``.mat`` and ``.h5``. None can run code."""

import math
import zipfile
from pathlib import Path
from typing import IO, Any

import h5py
import numpy as np

from .limits import check_claim, check_held, check_limit, decoding
from .matlab import parse_mat
from .pickled import unpickle_frames

Stored = np.ndarray | list[np.ndarray]
"""An array, or frames of different sizes."""
_LONGEST_HEADER, _LARGEST_UNMAPPED = 2**16, 2**24


def _read_npy(stream: IO[bytes], size: int, mappable: Path | None = None) -> Stored:
    with decoding('NumPy array'):
        short = np.lib.format.read_magic(stream) == (1, 0)
        start = stream.tell()
        length = int.from_bytes(stream.read(2 if short else 4), 'little')
        stream.seek(start)
    check_held(length, min(size, _LONGEST_HEADER))
    with decoding('NumPy array'):
        read = np.lib.format.read_array_header_1_0 if short else np.lib.format.read_array_header_2_0
        shape, _, dtype = read(stream)
    if dtype.hasobject:
        check_limit('UNPACKED_BYTES', size)
        with decoding('NumPy array'):
            data = stream.read()
        return unpickle_frames(data)
    check_claim(math.prod(shape) * max(dtype.itemsize, 1), size - stream.tell())
    with decoding('NumPy array'):
        if mappable and size > _LARGEST_UNMAPPED:
            return np.asarray(np.load(mappable, mmap_mode='r', allow_pickle=False))
        stream.seek(0)
        return np.lib.format.read_array(stream, allow_pickle=False)


def read_npy(path: Path) -> Stored:
    """An ``.npy`` file's array. A large one is mapped, so that its shape can be refused unread."""
    with path.open('rb') as stream:
        return _read_npy(stream, path.stat().st_size, path)


def read_npz(path: Path, keys: list[str] | None = None) -> dict[str, Stored]:
    """An ``.npz`` file's arrays: all, or those named."""
    with decoding('.npz file'):
        archive = zipfile.ZipFile(path)
    with archive:
        members = {m.filename[:-4]: m for m in archive.infolist() if m.filename.endswith('.npy')}
        if absent := [key for key in keys or () if key not in members]:
            raise ValueError(f'it holds no array named {absent[0]!r}')
        members = {key: members[key] for key in keys or members}
        check_claim(sum(m.file_size for m in members.values()), path.stat().st_size, packed=True)
        arrays = {}
        for key, member in members.items():
            with decoding('.npz file'):
                stream = archive.open(member)
            with stream:
                arrays[key] = _read_npy(stream, member.file_size)
        return arrays


def read_mat(path: Path) -> dict[str, Stored]:
    """A MATLAB file's arrays of numbers and cell arrays of them, with MATLAB's order of axes."""
    if h5py.is_hdf5(path):  # Version 7.3, which stores the axes in reverse.
        return {
            key: [frame.T for frame in stored] if isinstance(stored, list) else stored.T
            for key, stored in read_h5(path).items()
        }
    check_limit('UNPACKED_BYTES', path.stat().st_size)
    return parse_mat(path.read_bytes())


def _require_within_file(node: Any) -> None:
    if node.external or node.is_virtual:
        raise ValueError(f'its array {node.name} lies in other files, which are not read')


def h5_array(file: Any, key: str) -> Any:
    """An open HDF5 file's array, unread, if the file holds it and not just a link or a claim."""
    if not isinstance(file.get(key, getlink=True), h5py.HardLink):
        raise ValueError(f'it holds no array named {key!r}')
    _require_within_file(node := file[key])
    check_held(node.nbytes, file.id.get_filesize(), packed=True)
    return node


def read_h5_row(file: Any, key: str, row: int) -> np.ndarray:
    """One entry along the first axis of an open HDF5 file's array."""
    node = h5_array(file, key)
    check_limit('UNPACKED_BYTES', node.nbytes // max(len(node), 1))
    return node[row]


def read_h5(path: Path) -> dict[str, Stored]:
    """An HDF5 file's arrays, by their paths. Links to other files are not followed."""
    nodes: dict[str, Any] = {}

    def collect(name: str, node: Any) -> None:
        if isinstance(node, h5py.Dataset) and node.shape and not name.startswith('#refs#'):
            nodes[name] = node

    with decoding('HDF5 file'):
        file = h5py.File(path, 'r', locking=False)
    with file:
        with decoding('HDF5 file'):
            file.visititems(collect)
            cells = {  # A MATLAB cell array refers to its frames.
                name: [file[link] for link in node[()].flat]
                for name, node in nodes.items()
                if h5py.check_ref_dtype(node.dtype) and node.nbytes <= file.id.get_filesize()
            }
            arrays = [*nodes.values(), *(frame for cell in cells.values() for frame in cell)]
            size = sum(node.nbytes for node in arrays)
        check_claim(size, path.stat().st_size, packed=True)
        for node in arrays:
            _require_within_file(node)
        with decoding('HDF5 file'):
            found = {name: node[()] for name, node in nodes.items() if not node.dtype.hasobject}
            return found | {name: [frame[()] for frame in cell] for name, cell in cells.items()}
