"""PNG images. Pillow reads 16-bit depth images, and OpenCV reads the others."""

import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..columns import Frame, from_depth
from ..decoding import check_limit, decoding, library
from ..settings import ReaderSettings

# What Pillow calls one channel of 16 bits. Before version 10.3 it was 'I'.
_DEPTH_MODES = ('I;16', 'I')


def png_frames(path: Path, settings: ReaderSettings) -> Iterator[Frame]:
    """Yield the points of a depth image as one frame."""
    if not may_be_depth(path):
        raise ValueError('it is not a depth image, which must have one channel of 16 bits')
    check_limit('UNPACKED_BYTES', path.stat().st_size)
    yield Frame(from_depth(decode_png(path.read_bytes()), settings))


def may_be_depth(path: Path) -> bool:
    """Whether a PNG file is a depth image, or is too damaged to tell."""
    with suppress(ValueError), path.open('rb') as stream:
        return _open(stream).mode in _DEPTH_MODES
    return True


def read_depth_image(path: Path) -> np.ndarray:
    """Read a 16-bit depth image from a PNG file, as ``[H, W]``."""
    if not may_be_depth(path):
        raise ValueError(f'{path} is not a depth image, which must have one channel of 16 bits')
    return read_image(path)


def read_image(path: Path) -> np.ndarray:
    """Read a PNG file at its full bit depth, as ``[H, W]`` or as ``[H, W, 3]`` in RGB order."""
    check_limit('UNPACKED_BYTES', path.stat().st_size)
    try:
        return decode_png(path.read_bytes())
    except ValueError as error:  # A dataset's video may be many images, so say which one failed.
        raise type(error)(f'{path}: {error}') from error


def decode_png(data: bytes) -> np.ndarray:
    """Decode the bytes of a PNG image, as :func:`read_image` does."""
    image = _open(io.BytesIO(data))
    check_limit('POINTS', image.width * image.height)
    with decoding('PNG image'):
        image.verify()  # Decoding alone does not test the checksums.
    if image.mode in _DEPTH_MODES:
        image = _open(io.BytesIO(data))
        with decoding('PNG image'):
            return np.array(image, np.uint16)
    cv2 = library('cv2')  # Pillow would round 16-bit colours to 8 bits.
    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
    with decoding('PNG image'):
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
        return pixels if pixels.ndim == 2 else pixels[..., ::-1]


def _open(stream: IO[bytes]) -> Any:
    """Read an image's header. Pillow decodes the pixels only when they are used."""
    images = library('PIL.Image')
    with decoding('PNG image'):
        return images.open(stream, formats=['PNG'])
