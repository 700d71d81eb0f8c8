"""MATLAB's ``.mat`` files, read by SciPy or, from version 7.3 on, by h5py."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from ..arrays import array_frames
from ..columns import Frame, FrameBlock, Stored
from ..decoding import check_limit, decoding
from ..settings import ReaderSettings
from .hdf5 import is_hdf5, read_h5


def mat_frames(path: Path, settings: ReaderSettings) -> Iterator[Frame | FrameBlock]:
    """Yield the frames of a ``.mat`` file."""
    return array_frames(read_mat(path), settings, matlab=True)


def read_mat(path: Path) -> dict[str, Stored]:
    """Read the numeric arrays of a ``.mat`` file, with their axes in MATLAB's order.

    A cell array of numeric arrays becomes a list. Text, structs and the like are left out.
    """
    if is_hdf5(path):  # Version 7.3 stores the axes in reverse order.
        return {
            key: [frame.T for frame in stored] if isinstance(stored, list) else stored.T
            for key, stored in read_h5(path).items()
        }
    with path.open('rb') as stream:
        with decoding('MATLAB file'):
            listed = scipy.io.whosmat(stream)
        size = sum(math.prod(shape) * _bytes_per_value(kind) for _, shape, kind in listed)
        check_limit('UNPACKED_BYTES', max(size, path.stat().st_size))
        with decoding('MATLAB file'):
            variables = scipy.io.loadmat(stream)

    arrays: dict[str, Stored] = {}
    for name, value in variables.items():
        if name.startswith('__'):  # SciPy's notes on the file.
            continue
        if _is_numeric(value):
            arrays[name] = value
        elif isinstance(value, np.ndarray) and value.dtype == object:
            cells = list(value.ravel(order='F'))
            if all(map(_is_numeric, cells)):
                arrays[name] = cells
    return arrays


def read_mat_depth(path: Path, key: str) -> np.ndarray:
    """Read depth images from a ``.mat`` file.

    Args:
        path: The file.
        key: The name of its height x width x frames array.

    Returns:
        The depths, as ``[frames, H, W]``.
    """
    depth = read_mat(path).get(key)
    if not isinstance(depth, np.ndarray) or depth.ndim not in (2, 3):
        raise ValueError(f'it holds no height x width x frames array named {key!r}')
    # MATLAB drops the last axis if there is only one frame.
    return np.ascontiguousarray(np.atleast_3d(depth).transpose(2, 0, 1))


def _bytes_per_value(matlab_class: str) -> int:
    """Return the size of a numeric class, or 0 for a class whose shape does not tell its size."""
    is_numeric = matlab_class.startswith(('single', 'double', 'int', 'uint'))
    return np.dtype(matlab_class).itemsize if is_numeric else 0


def _is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in 'fiu'
