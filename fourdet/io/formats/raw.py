"""Binary ``.bin`` files: KITTI's and nuScenes' scans, and MSR-Action3D's depth videos.

A scan is rows of floats with no header. It states neither its float type nor its number of columns,
so the reader checks that the values look right for the layout that it assumes. Other tools give the
same suffix to depth images and to a TI radar's packets, which have their own modules.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..columns import XYZ, Frame, from_depth, from_matrix
from ..decoding import check_limit
from ..settings import ReaderSettings, flag, settle
from . import raw_depth

_SAMPLED_BYTES = 2**14
_WIDTHS = range(3, 17)
_FEWEST_VALUES, _LEVELS = 96, 8
_SDEPTH_HEADER_BYTES = 12


def sdepth_frames(path: Path, settings: ReaderSettings) -> Iterator[Frame]:
    """Yield the frames of one of MSR-Action3D's ``_sdepth.bin`` files."""
    for number, depth in enumerate(read_sdepth(path)):
        yield Frame(from_depth(depth, settings), number)


def read_sdepth(path: Path) -> np.ndarray:
    """Read one of MSR-Action3D's ``_sdepth.bin`` files as ``[frames, H, W]`` depths."""
    size = path.stat().st_size
    if size < _SDEPTH_HEADER_BYTES:
        raise ValueError(f'it is truncated: its {size} bytes are too few even for the header')
    frames, width, height = np.fromfile(path, '<u4', count=3).tolist()
    expected = _SDEPTH_HEADER_BYTES + 4 * frames * height * width
    if size != expected:
        raise ValueError(
            f'it is {"truncated" if size < expected else "too long"}: {frames} frames of '
            f'{width} x {height} take {expected:,} bytes, but the file has {size:,}'
        )
    if not width * height:
        raise ValueError(f'it is damaged: its header gives a frame size of {width} x {height}')
    check_limit('UNPACKED_BYTES', size)
    return np.fromfile(path, '<u4', offset=_SDEPTH_HEADER_BYTES).reshape(frames, height, width)


def bin_frames(path: Path, settings: ReaderSettings) -> Iterator[Frame]:
    """Yield a scan as one frame. KITTI's rows end with intensity, and nuScenes adds the ring."""
    names = ['intensity', 'ring'] if path.name.lower().endswith('.pcd.bin') else ['intensity']
    size = path.stat().st_size
    with path.open('rb') as stream:
        # Sample the middle of the file, because the start of a scan is not typical.
        stream.seek(max(size - _SAMPLED_BYTES, 0) // 2 // 8 * 8)
        sample = stream.read(_SAMPLED_BYTES)
    given = settings.bin_columns or len(settings.columns or ())
    if not given and raw_depth.looks_like_depths(path, sample, settings):
        yield from raw_depth.raw_depth_frames(path, settings)
        return
    dtype = np.dtype(_dtype_of(sample, size, settings)).newbyteorder('<')
    values = np.frombuffer(sample, dtype, len(sample) // dtype.itemsize)
    width = given or 3 + len(names)
    check_limit('POINTS', size // (dtype.itemsize * width))
    likely = _likely_width(values, size // dtype.itemsize, width, firm=bool(given))
    fault = f'it is truncated, or its rows are not {width} columns of {dtype.name}'
    if likely != width and given:
        raise ValueError(f'{fault}. The option {flag("bin_columns", likely)} seems to fit')
    if not given:
        width = settle('bin_columns', likely, fault if likely != width else None)
    if size % (dtype.itemsize * width):
        raise ValueError(f'{fault}. Give the number of columns with --bin-columns')
    rows = np.fromfile(path, dtype).reshape(-1, width)
    if settings.columns or width != 3 + len(names):
        yield Frame(from_matrix(rows, settings))
    else:
        yield Frame(dict(zip([*XYZ, *names], rows.T, strict=True)))


def _is_ordinary(values: np.ndarray) -> np.ndarray:
    """Whether each value has a magnitude that a measurement could have."""
    with np.errstate(invalid='ignore'):
        return (np.abs(values) > 1e-12) & (np.abs(values) < 1e9)


def _dtype_of(sample: bytes, size: int, settings: ReaderSettings) -> str:
    """Choose between float32 and float64 from a sample of the file.

    In a float64 file, the lower half of each number, read as a float32, is either 0 or of a random
    magnitude. In a float32 file it is an ordinary measurement.
    """
    doubles = np.frombuffer(sample, '<f8', len(sample) // 8)
    halves = doubles.view('<f4')[::2]
    measured = np.isfinite(doubles) & (doubles != 0)
    if measured.sum() < 3:
        return settings.bin_dtype or 'float32'
    ordinary = _is_ordinary(doubles[measured]).mean(), _is_ordinary(halves[measured]).mean()
    likely = 'float64' if not size % 8 and ordinary[0] > 0.7 and ordinary[1] < 0.45 else 'float32'
    if settings.bin_dtype is None:
        doubt = 'its numbers do not look like float32' if likely == 'float64' else None
        return settle('bin_dtype', likely, doubt)
    if likely != settings.bin_dtype and measured.sum() >= _FEWEST_VALUES:
        raise ValueError(
            f'its numbers do not look like {settings.bin_dtype}. The option '
            f'{flag("bin_dtype", likely)} seems to fit'
        )
    return settings.bin_dtype


def _likely_width(values: np.ndarray, count: int, width: int, firm: bool) -> int:
    """Return ``width``, unless the values clearly repeat with another number of columns.

    With the right width, a value's column is the best predictor of its magnitude.

    Args:
        values: An ``[n]`` sample of the file.
        count: The number of values in the whole file.
        width: The expected number of columns.
        firm: The user set ``width``, so do not consider its multiples and divisors.
    """
    fitting = [n for n in _WIDTHS if not count % n and (not firm or (n % width and width % n))]
    if len(values) < _FEWEST_VALUES or not fitting:
        return width
    levels = np.searchsorted(np.sort(values), values) * _LEVELS // len(values)
    evidence = {n: _evidence(levels, n) for n in (*fitting, width)}
    best = max(fitting, key=evidence.__getitem__)
    # A lidar's beams also repeat, at a multiple of the width, so a multiple needs more evidence.
    margin = 2 if best % width == 0 else 1.25
    return best if evidence[best] > margin * max(evidence[width], 0) + 10 else width


def _evidence(levels: np.ndarray, width: int) -> float:
    """Score how well ``width`` columns explain the ``[n]`` quantised values.

    The score is the gain in log-likelihood over a single column, minus the BIC penalty.
    """
    cells = np.arange(len(levels)) % width * _LEVELS + levels
    counts = np.bincount(cells, minlength=width * _LEVELS).reshape(width, _LEVELS)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(levels)
    gain = (counts[counts > 0] * np.log(counts[counts > 0] / expected[counts > 0])).sum()
    return float(gain - (width - 1) * (_LEVELS - 1) * np.log(len(levels)) / 2)
