"""Readers for video files. None of them runs code that a file names."""

import pickle
import zipfile
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import scipy.io

_SDEPTH_HEADER_BYTES = 12


def read_sdepth(path: Path) -> np.ndarray:
    """MSR-Action3D's ``_sdepth.bin`` as ``[frames, H, W]`` depths."""
    size = path.stat().st_size
    if size < _SDEPTH_HEADER_BYTES:
        raise ValueError(f'it is truncated: {size} bytes cannot hold the header')
    frames, width, height = np.fromfile(path, '<u4', count=3).tolist()
    expected = _SDEPTH_HEADER_BYTES + 4 * frames * height * width
    if size != expected:
        raise ValueError(
            f'it is {"truncated" if size < expected else "too long"}: {frames} frames of '
            f'{width} x {height} take {expected:,} bytes, and the file has {size:,}'
        )
    return np.fromfile(path, '<u4', offset=_SDEPTH_HEADER_BYTES).reshape(frames, height, width)


def read_mat_depth(path: Path, key: str) -> np.ndarray:
    """A MATLAB file's height × width × frames array, as ``[frames, H, W]`` depths."""
    depth = scipy.io.loadmat(path, variable_names=[key]).get(key)
    if depth is None or depth.ndim not in (2, 3):
        raise ValueError(f'it holds no height x width x frames array named {key!r}')
    # MATLAB drops a last axis of length 1.
    return np.ascontiguousarray(np.atleast_3d(depth).transpose(2, 0, 1))


def read_image(path: Path) -> np.ndarray:
    """An image at its full bit depth: ``[H, W]``, or ``[H, W, 3]`` in RGB order."""
    data = np.fromfile(path, np.uint8)
    image = cv2.imdecode(data, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR) if len(data) else None
    if image is None:
        raise ValueError(f'{path} is truncated, or is no image')
    return image if image.ndim == 2 else image[..., ::-1]


def read_depth_image(path: Path) -> np.ndarray:
    """A 16-bit depth image, as ``[H, W]``."""
    image = read_image(path)
    if image.ndim != 2 or image.dtype != np.uint16:
        raise ValueError(f'{path} is not a depth image with one channel of 16 bits')
    return image


def read_movie(path: Path, start: int, stop: int) -> np.ndarray:
    """The first channel of a movie's frames from ``start`` to before ``stop``, ``[F, H, W]``."""
    capture, frames = cv2.VideoCapture(str(path)), []
    try:
        for number in range(stop):  # Seeking is not exact in every codec.
            found, frame = capture.read()
            if not found:
                raise ValueError(f'it is truncated: it has {number} frames, and needs {stop}')
            if number >= start:
                frames.append(frame[..., 0])
    finally:
        capture.release()
    return np.stack(frames)


def read_npz_frames(path: Path, key: str) -> list[np.ndarray]:
    """The ``[n, 3]`` frames in an ``.npz``, stored as one block or as a pickled object array."""
    with zipfile.ZipFile(path) as archive:
        if f'{key}.npy' not in archive.namelist():
            raise ValueError(f'it holds no array named {key!r}')
        with archive.open(f'{key}.npy') as stream:
            if np.lib.format.read_magic(stream) == (1, 0):
                _, _, dtype = np.lib.format.read_array_header_1_0(stream)
            else:
                _, _, dtype = np.lib.format.read_array_header_2_0(stream)
            if dtype.hasobject:
                # latin1 keeps the bytes of arrays that Python 2 pickled.
                return list(_ArrayUnpickler(stream, encoding='latin1').load())
            stream.seek(0)
            return list(np.lib.format.read_array(stream, allow_pickle=False))


class _ArrayUnpickler(pickle.Unpickler):
    """Rebuilds NumPy arrays and nothing else."""

    _reconstruct = np.empty(0).__reduce__()[0]
    _ALLOWED = {
        ('numpy', 'dtype'): np.dtype,
        ('numpy', 'ndarray'): np.ndarray,
        ('numpy.core.multiarray', '_reconstruct'): _reconstruct,
        ('numpy._core.multiarray', '_reconstruct'): _reconstruct,
    }

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in self._ALLOWED:
            raise ValueError(f'it holds a pickled {module}.{name}, and only arrays are read')
        return self._ALLOWED[module, name]
