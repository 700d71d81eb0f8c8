"""Depth images in TIFF, PFM and PGM files. A TIFF file may have a page for each frame."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..columns import Frame, from_depth
from ..decoding import check_complete, check_limit, decoding, library
from ..depth import roughness
from ..settings import ReaderSettings

_NO_DEPTHS = 'it is not a depth image, which must have one channel of 16 or 32 bits'
# The type of the file, then the width, the height and the largest value, with optional comments.
_PGM_HEADER = re.compile(rb'P([25])' + rb'(?:\s|#[^\n]*\n)+(\d{1,9})' * 3 + rb'\s')
_PGM_HEADER_BYTES = 4096


def image_frames(path: Path, settings: ReaderSettings) -> Iterator[Frame]:
    """Yield a frame for each page of a TIFF file, or the one frame of a PFM file."""
    with _opened(path) as image:
        with decoding('image'), warnings.catch_warnings():
            warnings.simplefilter('error', UserWarning)  # Pillow only warns of a missing page.
            pages = getattr(image, 'n_frames', 1)
        for page in range(pages):
            with decoding('image'):
                image.seek(page)
            check_limit('POINTS', image.width * image.height)
            if not _has_depths(image):
                raise ValueError(_NO_DEPTHS)
            with decoding('image'):
                depth = np.array(image)
            yield Frame(from_depth(depth, settings))


def may_be_depth(path: Path) -> bool:
    """Whether a TIFF or PFM file is a depth image, or is too damaged to tell."""
    with suppress(ValueError), _opened(path) as image:
        return _has_depths(image)
    return True


def _has_depths(image: Any) -> bool:
    return image.mode.startswith(('I', 'F'))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    images = library('PIL.Image')
    with decoding('image'):
        image = images.open(path, formats=['TIFF', 'PPM'])
    with image:
        yield image


def pgm_frames(path: Path, settings: ReaderSettings) -> Iterator[Frame]:
    """Yield a PGM image as one frame. Pillow would stretch its depths to a maximum of 65535."""
    check_limit('UNPACKED_BYTES', path.stat().st_size)
    if not (header := _PGM_HEADER.match(data := path.read_bytes())):
        raise ValueError('it is truncated, damaged or not a PGM image')
    version, width, height, largest = map(int, header.groups())
    if largest < 256:
        raise ValueError(_NO_DEPTHS)
    check_limit('POINTS', count := width * height)
    pixels = data[header.end() :]
    if version == 2:
        with decoding('PGM image'):
            depths = np.array(pixels.split(), np.uint16)
        check_complete(count, len(depths), 'pixels')
    else:
        # On Windows, the header may end in CR LF.
        pixels = pixels[1:] if header[0].endswith(b'\r') and len(pixels) > 2 * count else pixels
        check_complete(2 * count, len(pixels))
        depths = np.frombuffer(pixels, '>u2', count)
        # The standard is big-endian, but many recorders write their memory as it is.
        if roughness(depths.view('<u2')) < roughness(depths) / 4:
            depths = depths.view('<u2')
    yield Frame(from_depth(depths[:count].reshape(height, width), settings))


def may_be_depth_pgm(path: Path) -> bool:
    """Whether a PGM file has 16 bits, or is too damaged to tell."""
    with path.open('rb') as stream:
        header = _PGM_HEADER.match(stream.read(_PGM_HEADER_BYTES))
    return not header or int(header[4]) > 255
