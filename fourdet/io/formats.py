"""Readers for video files. None of them runs code that a file names."""

import struct
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from .containers import read_mat, read_npz
from .limits import check_claim, check_limit, decoding

_SDEPTH_HEADER_BYTES = 12
_PNG_SIGNATURE = b'\x89PNG\r\n\x1a\n'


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
    if not width * height:
        raise ValueError(f'it is damaged: its frames are {width} x {height}')
    check_limit('UNPACKED_BYTES', size)
    return np.fromfile(path, '<u4', offset=_SDEPTH_HEADER_BYTES).reshape(frames, height, width)


def read_mat_depth(path: Path, key: str) -> np.ndarray:
    """A MATLAB file's height × width × frames array, as ``[frames, H, W]`` depths."""
    depth = read_mat(path).get(key)
    if not isinstance(depth, np.ndarray) or depth.ndim not in (2, 3):
        raise ValueError(f'it holds no height x width x frames array named {key!r}')
    # MATLAB drops a last axis of length 1.
    return np.ascontiguousarray(np.atleast_3d(depth).transpose(2, 0, 1))


def png_header(path: Path) -> tuple[int, int, int, int] | None:
    """A PNG's width, height, bit depth and colour type (0 is grey), or None for another file."""
    with path.open('rb') as stream:
        start = stream.read(26)
    if len(start) < 26 or not start.startswith(_PNG_SIGNATURE):
        return None
    return struct.unpack('>IIBB', start[16:])


def read_image(path: Path) -> np.ndarray:
    """A PNG image at its full bit depth: ``[H, W]``, or ``[H, W, 3]`` in RGB order."""
    image = None
    if header := png_header(path):
        width, height, bits, _ = header
        check_limit('POINTS', width * height)
        check_claim(width * height * bits // 8, path.stat().st_size, packed=True)
        check_limit('UNPACKED_BYTES', path.stat().st_size)
        data, end = path.read_bytes(), len(_PNG_SIGNATURE)
        while end < len(data) and data[end + 4 : end + 8] != b'IEND':
            end += 12 + int.from_bytes(data[end : end + 4], 'big')
        if data[end : end + 8] == b'\0\0\0\0IEND':  # OpenCV allocates what a chunk claims.
            flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
            with decoding('PNG image'):
                image = cv2.imdecode(np.frombuffer(data[: end + 12], np.uint8), flags)
    if image is None:
        raise ValueError(f'{path} is truncated, or is no PNG image')
    return image if image.ndim == 2 else image[..., ::-1]


def read_depth_image(path: Path) -> np.ndarray:
    """A 16-bit depth image, as ``[H, W]``."""
    image = read_image(path)
    if image.ndim != 2 or image.dtype != np.uint16:
        raise ValueError(f'{path} is not a depth image with one channel of 16 bits')
    return image


def movie_frames(path: Path) -> Iterator[tuple[np.ndarray, float]]:
    """The ``[H, W]`` first channel of each of an AVI movie's frames, and its time in seconds."""
    with path.open('rb') as stream:
        start = stream.read(12)
    if start[:4] + start[8:] != b'RIFFAVI ':  # FFmpeg would also follow a playlist.
        raise ValueError('it is truncated, or is no AVI movie')
    check_claim(int.from_bytes(start[4:8], 'little'), path.stat().st_size)
    capture = cv2.VideoCapture(str(path.resolve()))
    try:
        size = capture.get(cv2.CAP_PROP_FRAME_WIDTH) * capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
        check_limit('POINTS', int(size))
        while (frame := capture.read()[1]) is not None:
            yield frame[..., 0], capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
    finally:
        capture.release()


def read_movie(path: Path, start: int, stop: int) -> np.ndarray:
    """The first channel of a movie's frames from ``start`` to before ``stop``, ``[F, H, W]``."""
    frames = [frame for frame, _ in islice(movie_frames(path), stop)]  # Seeking is not exact.
    if len(frames) < stop:
        raise ValueError(f'it is truncated: it has {len(frames)} frames, and needs {stop}')
    return np.stack(frames[start:])


def read_npz_frames(path: Path, key: str) -> list[np.ndarray]:
    """The ``[n, 3]`` frames in an ``.npz``, stored as one block or as a pickled object array."""
    return list(read_npz(path, [key])[key])
