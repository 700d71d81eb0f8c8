"""Depth movies in AVI files, read by OpenCV."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ..columns import Frame, from_depth
from ..decoding import check_complete, check_limit, library
from ..settings import ReaderSettings

# FFmpeg's code for 16-bit little-endian grey.
_GREY_16 = b'Y1\0\x10'
# If a format has more than 8 bits per channel, its code begins or ends with that number.
_DEEP_PIXELS = re.compile(rb'(?s)[YG][134].[\x09-\x10]|[\x09-\x10].[134][YG]')


def movie_frames(path: Path, settings: ReaderSettings) -> Iterator[Frame]:
    """Yield the frames of a depth movie."""
    for number, (depth, time) in enumerate(_images(path)):
        yield Frame(from_depth(depth, settings), number, time)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, bytes]]:
    """Open a movie, and give OpenCV's capture together with FFmpeg's code for its pixel format."""
    with path.open('rb') as stream:
        start = stream.read(12)
    # FFmpeg would also open a playlist, and with it any file that the playlist names.
    if start[:4] + start[8:] != b'RIFFAVI ':
        raise ValueError('it is truncated, or is not an AVI movie')
    check_complete(int.from_bytes(start[4:8], 'little'), path.stat().st_size)
    cv2 = library('cv2')
    capture = cv2.VideoCapture(str(path.resolve()))
    try:
        size = capture.get(cv2.CAP_PROP_FRAME_WIDTH) * capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
        check_limit('POINTS', int(size))
        code = int(capture.get(cv2.CAP_PROP_CODEC_PIXEL_FORMAT)) % 2**32
        yield capture, code.to_bytes(4, 'little')
    finally:
        capture.release()


def _images(path: Path) -> Iterator[tuple[np.ndarray, float]]:
    """Yield each frame's ``[H, W]`` depths and its time in seconds.

    The depths are 16-bit grey values, or the first channel of an 8-bit movie.
    """
    with _opened(path) as (capture, pixels):
        cv2 = library('cv2')
        if pixels == _GREY_16:
            capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)
        elif _DEEP_PIXELS.fullmatch(pixels):
            # OpenCV would round any other format with more than 8 bits to 8 bits.
            raise ValueError(
                'its pixels have more than 8 bits, but their format is not gray16le. If they are '
                'depths, convert it with: ffmpeg -i IN.avi -c:v ffv1 -pix_fmt gray16le OUT.avi'
            )
        while (frame := capture.read()[1]) is not None:
            depth = frame if frame.ndim == 2 else frame[..., 0]
            yield depth, capture.get(cv2.CAP_PROP_POS_MSEC) / 1000


def read_movie(path: Path, start: int, stop: int) -> np.ndarray:
    """Read the first channel of a movie's frames ``start:stop``, as ``[frames, H, W]``."""
    frames = [frame for frame, _ in islice(_images(path), stop)]  # Seeking is not exact.
    if len(frames) < stop:
        raise ValueError(f'it is truncated: it has {len(frames)} frames, but {stop} are needed')
    return np.stack(frames[start:])
