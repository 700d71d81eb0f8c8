"""Depth images that are bare pixels with no header, as RealSense's tools save them.

The size and the intrinsics come from the viewer's ``NAME_metadata.csv``, or the size from a name
such as ``depth_640x480_0.raw``. What is not stated is found from the pixels, since neighbouring
depths are only alike if they are read with the right type and the right width.
"""

import math
import re
from collections.abc import Iterator
from itertools import pairwise, product
from pathlib import Path

import numpy as np

from ..columns import Frame, choose_lens, from_depth, no_points
from ..decoding import check_limit, decoding
from ..depth import Intrinsics, Lens, roughness
from ..settings import ReaderSettings
from ..sidecars import metadata_beside
from ..tables import head_of

_OTHER_STREAM = re.compile(r'(?i)(?<![a-z])(colou?r|rgb|ir|infrared|confidence|fisheye)(?![a-z])')
_SIZE_IN_NAME = re.compile(r'(?<!\d)([1-9]\d{0,3})x([1-9]\d{0,3})(?!\d)')
_FLOATS, _INTEGERS = ('<f4', '<f8', '>f4'), ('<u2', '>u2', '<u4')
_ROUGHEST_DEPTHS, _FEWEST_DEPTHS, _SAMPLED_PIECES = 0.02, 48, 2**13
_LONGEST_HEADER, _SHORTEST_SIDE = 32, 16
_WIDEST_ASPECT, _LARGEST_IMAGE_BYTES = 4, 2**24


def may_be_depth(path: Path) -> bool:
    """Whether a ``.raw`` file may hold depths, and not another stream of the same camera."""
    return 'depth' in path.stem.lower() or not _OTHER_STREAM.search(path.stem)


def looks_like_depths(path: Path, sample: bytes, settings: ReaderSettings) -> bool:
    """Whether a ``.bin`` file is a depth image rather than points, given a sample of its bytes."""
    if len(set(sample)) < _FEWEST_DEPTHS and path.stat().st_size <= _LARGEST_IMAGE_BYTES:
        sample = path.read_bytes()  # The sample may have missed the subject of a masked image.
    dtype = _type_of(sample)
    values = np.frombuffer(sample, dtype, len(sample) // dtype.itemsize)
    if (values > 0).sum() < _FEWEST_DEPTHS or ((values < 0) & (values != -1)).any():
        return False
    return roughness(values) < _ROUGHEST_DEPTHS or (dtype.kind == 'f' and bool(settings.camera))


def raw_depth_frames(path: Path, settings: ReaderSettings) -> Iterator[Frame]:
    """Yield the points of a depth image as one frame."""
    check_limit('POINTS', path.stat().st_size // 8)
    data, (size, stated, time) = path.read_bytes(), _stated_beside(path)
    lens = choose_lens(stated, settings, metadata_beside(path))
    data = _without_header(data)
    dtype, guessed = _type_of(data), None
    if size is None and (named := _SIZE_IN_NAME.search(path.stem)):
        size = int(named[1]), int(named[2])
    if size and len(data) != math.prod(size) * dtype.itemsize and any(data):
        raise ValueError(
            f'it is truncated, or its {len(data):,} bytes are not {size[0]} x {size[1]} depths of '
            f'{dtype.name}'
        )
    if not any(data):
        yield Frame(no_points(), time=time)
        return
    if len(data) % dtype.itemsize:
        raise ValueError(f'it is truncated: its {len(data):,} bytes are not depths of {dtype.name}')
    depths = np.frombuffer(data, dtype)
    if size is None:
        size = guessed = _likely_size(depths, lens.camera if lens else settings.camera)
    columns = from_depth(depths.reshape(size[::-1]), settings, lens)
    yield Frame(columns, time=time, guessed_size=guessed)


def _without_header(data: bytes) -> bytes:
    """Drop a short header, which shows by a width and a height that fit the rest of the file."""
    for dtype in ('<u4', '<u2'):
        numbers = np.frombuffer(data[:_LONGEST_HEADER].ljust(_LONGEST_HEADER, b'\0'), dtype)
        for (width, height), pixel_bytes in product(pairwise(numbers[:4].tolist()), (2, 4, 8)):
            extra = len(data) - width * height * pixel_bytes
            if min(width, height) >= _SHORTEST_SIDE and 4 <= extra <= _LONGEST_HEADER:
                return data[extra:]
    return data


def _stated_beside(path: Path) -> tuple[tuple[int, int] | None, Lens | None, float | None]:
    """Read the width and height, the intrinsics and the time in seconds from the metadata file."""
    if not (listing := metadata_beside(path)).is_file():
        return None, None, None
    with decoding(f'depth image with a readable {listing.name}'):
        rows = dict(line.strip().lower().partition(',')[::2] for line in head_of(listing))

        def numbers(*names: str) -> list[float]:
            return [float(rows[name]) for name in names] if rows.keys() >= set(names) else []

        size, camera = numbers('resolution x', 'resolution y'), numbers('fx', 'fy', 'ppx', 'ppy')
        milliseconds = numbers('timestamp (ms)')
        return (
            (int(size[0]), int(size[1])) if size else None,
            Lens(Intrinsics(*camera)) if camera and min(camera) > 0 else None,
            milliseconds[0] / 1000 if milliseconds else None,
        )


def _type_of(data: bytes) -> np.dtype:
    """Return the type that makes the bytes floats of an ordinary size, or else smooth integers."""
    # Take pieces that fit every type. Pixels without a depth repeat, so pass over repeated pieces.
    pieces = np.frombuffer(data, 'u8', len(data) // 8)
    changing = np.append(True, pieces[1:] != pieces[:-1])[: len(pieces)]
    sample = pieces[changing][:_SAMPLED_PIECES].tobytes()
    for dtype in _FLOATS:
        with np.errstate(invalid='ignore'):
            sizes = np.abs(np.frombuffer(sample, dtype))
            sizes = sizes[(sizes > 0) & (sizes < np.inf)]
        is_half = dtype == '<f4' and not np.frombuffer(sample, '<u4')[::2].any()
        if len(sizes) and ((sizes > 1e-6) & (sizes < 1e6)).mean() > 0.9 and not is_half:
            if len(sizes) >= _FEWEST_DEPTHS and roughness(np.frombuffer(sample, '<u2')) < 0.002:
                raise ValueError(
                    'it looks like a depth image, but could hold either float16 or uint16. Save '
                    'the depths as float32, or in .npy files, to read them with --intrinsics'
                )
            return np.dtype(dtype)
    scores = {dtype: roughness(np.frombuffer(sample, dtype)) for dtype in _INTEGERS}
    if np.frombuffer(sample, '<u2')[1::2].any():
        del scores['<u4']  # Pairs of 16-bit depths would be smooth too.
    # The usual type comes first, and is only passed over for one that is clearly smoother.
    return np.dtype(next(x for x in scores if scores[x] <= 2 * min(scores.values())))


def _likely_size(depths: np.ndarray, camera: Intrinsics | None) -> tuple[int, int]:
    """Return the width and height with which ``[n]`` depths are most like those above them."""
    if camera is None:
        raise ValueError(
            'it looks like a depth image, which needs --intrinsics FX,FY,CX,CY in pixels. If it is '
            'a .bin file of points, pass --bin-columns'
        )
    count, side = len(depths), math.isqrt(len(depths) * _WIDEST_ASPECT)
    widths = [
        width for width in range(max(side // _WIDEST_ASPECT, 1), side + 1) if not count % width
    ]
    values = np.nan_to_num(depths.astype(np.float32), posinf=0, neginf=0)
    # A step of 7 visits all the columns of the usual sizes, at a fraction of the cost.
    changes = {w: np.abs(values[w::7] - values[:-w:7]).mean() for w in widths if w < count}
    smooth = [w for w, change in changes.items() if change <= 1.2 * min(changes.values())]
    if fitting := [width for width in smooth if camera.fits(count // width, width)]:
        width = min(fitting, key=lambda w: math.dist((w / 2, count / w / 2), camera[2:]))
        return width, count // width
    raise ValueError(
        f'its {count:,} depths of {depths.dtype.name} do not make an image whose centre is near '
        f'({camera.cx:g}, {camera.cy:g}). Either it is truncated, or --intrinsics belong to '
        'another resolution. To state the size, put it in the file names, as in depth_640x480_1'
        '.raw'
    )
