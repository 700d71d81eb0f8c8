"""HDF5 files, read by h5py."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import array_frames
from ..columns import Frame, FrameBlock, Stored
from ..decoding import check_limit, decoding, library
from ..paging import spool_each
from ..settings import ReaderSettings

_SLAB_BYTES = 2**24


def h5_frames(path: Path, settings: ReaderSettings) -> Iterator[Frame | FrameBlock]:
    """Yield the frames of an HDF5 file."""
    return array_frames(read_h5(path), settings)


def is_hdf5(path: Path) -> bool:
    """Whether a file has the HDF5 signature: at its start, or after the 512 bytes MATLAB adds."""
    with path.open('rb') as stream:
        start = stream.read(520)
    return b'\x89HDF\r\n\x1a\n' in (start[:8], start[512:])


def _require_within_file(node: Any) -> None:
    if node.external or node.is_virtual:
        raise ValueError(f'its array {node.name} is stored in other files, which is not supported')


def h5_array(file: Any, key: str) -> Any:
    """Return an array of an open HDF5 file without reading it. Links are not followed."""
    if not isinstance(file.get(key, getlink=True), library('h5py').HardLink):
        raise ValueError(f'it holds no array named {key!r}')
    _require_within_file(node := file[key])
    return node


def read_h5_row(file: Any, key: str, row: int) -> np.ndarray:
    """Read one entry along the first axis of an array in an open HDF5 file."""
    node = h5_array(file, key)
    check_limit('UNPACKED_BYTES', node.nbytes // max(len(node), 1))
    return node[row]


def _is_blank(node: Any) -> bool:
    """Whether MATLAB stored an empty array or text here. Both look like arrays of numbers."""
    return bool(node.attrs.get('MATLAB_empty') or node.attrs.get('MATLAB_class') == b'char')


def _slabs(node: Any) -> Iterator[bytes]:
    """Yield an array's bytes in runs of rows, aligned with its chunks where possible."""
    rows = max(1, _SLAB_BYTES * len(node) // node.nbytes)
    if node.chunks and rows > node.chunks[0]:
        rows -= rows % node.chunks[0]
    for start in range(0, len(node), rows):
        yield node[start : start + rows].tobytes()


def _values(nodes: list[Any]) -> list[np.ndarray]:
    """Read the arrays. Numeric ones go through a spool, so they need not fit in memory."""
    plain = [node.dtype.kind in 'fiu' and node.ndim and node.size for node in nodes]
    spooled = spool_each(_slabs(x) if ok else () for x, ok in zip(nodes, plain, strict=True))
    values = []
    for node, is_plain, data in zip(nodes, plain, spooled, strict=True):
        value = data.view(node.dtype).reshape(node.shape) if is_plain else node[()]
        values.append(np.empty((0, 0)) if _is_blank(node) else value)
    return values


def read_h5(path: Path) -> dict[str, Stored]:
    """Read an HDF5 file's arrays, keyed by their paths. Links to other files are not followed."""
    h5py = library('h5py')
    nodes: dict[str, Any] = {}

    def collect(name: str, node: Any) -> None:
        if isinstance(node, h5py.Dataset) and node.shape and not name.startswith('#refs#'):
            nodes[name] = node

    with decoding('HDF5 file'):
        file = h5py.File(path, 'r', locking=False)
    with file:
        with decoding('HDF5 file'):
            file.visititems(collect)
            cells = {  # A MATLAB cell array holds references to its frames.
                name: [file[link] for link in node[()].flat]
                for name, node in nodes.items()
                if h5py.check_ref_dtype(node.dtype)
            }
            arrays = [*nodes.values(), *(frame for cell in cells.values() for frame in cell)]
            size = sum(node.nbytes for node in arrays)
        check_limit('UNPACKED_BYTES', size)
        for node in arrays:
            _require_within_file(node)
        with decoding('HDF5 file'):
            whole = {name: x for name, x in nodes.items() if not x.dtype.hasobject}
            found = dict(zip(whole, _values(list(whole.values())), strict=True))
            return found | {name: _values(cell) for name, cell in cells.items()}
