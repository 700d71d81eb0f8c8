"""The file formats, with one module each, and the table that picks one by a file's suffix.

To add a format, write a function ``frames(path, settings)`` and list it in :data:`FORMATS`. The
function should:

- import its library with :func:`~fourdet.io.decoding.library`, so that only its users need it;
- check sizes with :func:`~fourdet.io.decoding.check_limit` before it loads anything large;
- call the library inside :func:`~fourdet.io.decoding.decoding`, which reports damaged files;
- yield a :class:`~fourdet.io.columns.Frame` for each frame. For a table with a row per point it can
  yield :func:`~fourdet.io.rows.split_rows`, and for named arrays return
  :func:`~fourdet.io.arrays.array_frames`.
"""

from collections.abc import Callable, Iterator
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from ..columns import Frame, FrameBlock
from ..settings import ReaderSettings
from . import (
    arrow,
    hdf5,
    images,
    las,
    matlab,
    matroska,
    movie,
    npy,
    pcd,
    ply,
    png,
    raw,
    raw_depth,
    ros,
    table,
    ti,
)


class Holds(Enum):
    """What one file of a format holds. This tells a folder of frames from one of recordings."""

    FRAME = auto()
    """Always a single frame."""
    USUALLY_FRAME = auto()
    """A single frame, unless it turns out to have several."""
    EITHER = auto()
    """A frame or a whole recording, equally often."""
    RECORDING = auto()
    """Always a whole recording."""


class Format(NamedTuple):
    """How to read the files with one suffix.

    Attributes:
        frames: Yields the frames of a file.
        holds: Whether a file is a frame or a recording.
        is_data: Tells data from other files with the same suffix, such as colour images. It should
            accept a damaged file, so that reading it reports the damage.
    """

    frames: Callable[[Path, ReaderSettings], Iterator[Frame | FrameBlock]]
    holds: Holds
    is_data: Callable[[Path], bool] = lambda path: True


FORMATS = {
    '.ply': Format(ply.ply_frames, Holds.FRAME),
    '.pcd': Format(pcd.pcd_frames, Holds.FRAME),
    '.las': Format(las.las_frames, Holds.FRAME),
    '.laz': Format(las.las_frames, Holds.FRAME),
    '.bin': Format(raw.bin_frames, Holds.FRAME),
    '.png': Format(png.png_frames, Holds.FRAME, png.may_be_depth),
    '.pgm': Format(images.pgm_frames, Holds.FRAME, images.may_be_depth_pgm),
    '.pfm': Format(images.image_frames, Holds.FRAME, images.may_be_depth),
    '.tif': Format(images.image_frames, Holds.USUALLY_FRAME, images.may_be_depth),
    '.tiff': Format(images.image_frames, Holds.USUALLY_FRAME, images.may_be_depth),
    '.raw': Format(raw_depth.raw_depth_frames, Holds.FRAME, raw_depth.may_be_depth),
    '.npy': Format(npy.npy_frames, Holds.EITHER),
    '.npz': Format(npy.npz_frames, Holds.EITHER),
    '.mat': Format(matlab.mat_frames, Holds.EITHER),
    '.h5': Format(hdf5.h5_frames, Holds.EITHER),
    '.hdf5': Format(hdf5.h5_frames, Holds.EITHER),
    '.xyz': Format(table.table_frames, Holds.USUALLY_FRAME),
    '.txt': Format(table.table_frames, Holds.USUALLY_FRAME, table.may_be_points),
    '.pts': Format(table.table_frames, Holds.USUALLY_FRAME),
    '.asc': Format(table.table_frames, Holds.USUALLY_FRAME),
    '.csv': Format(table.table_frames, Holds.EITHER, table.may_be_data),
    '.tsv': Format(table.table_frames, Holds.EITHER, table.may_be_data),
    '.trc': Format(table.table_frames, Holds.RECORDING),
    '.dat': Format(table.dat_frames, Holds.EITHER, table.may_be_dat),
    '.parquet': Format(arrow.arrow_frames, Holds.EITHER),
    '.feather': Format(arrow.arrow_frames, Holds.EITHER),
    '.arrow': Format(arrow.arrow_frames, Holds.EITHER),
    '.avi': Format(movie.movie_frames, Holds.RECORDING),
    '.mkv': Format(matroska.matroska_frames, Holds.RECORDING, matroska.may_be_depth),
    '.bag': Format(ros.bag_frames, Holds.RECORDING),
    '.db3': Format(ros.bag_frames, Holds.RECORDING),
    '.mcap': Format(ros.bag_frames, Holds.RECORDING),
    '_sdepth.bin': Format(raw.sdepth_frames, Holds.RECORDING),
}

CONVERSIONS = {
    '.e57': (
        'Convert each scan with the package pye57: s = pye57.E57(path).read_scan(0, '
        "ignore_missing_fields=True); numpy.save(out, numpy.stack([s['cartesian' + a] for a in "
        "'XYZ'], axis=1))"
    ),
    '.exr': (
        'Convert each depth image with the package OpenEXR, giving the name of its channel: '
        "numpy.savez(out, depth=OpenEXR.File(path).channels()['Z'].pixels[None])"
    ),
    '.active': 'ROS 1 had not finished this bag. Run rosbag reindex on it, and rename it to .bag',
}
"""What to do with some formats that are too rare to have a reader."""


def format_of(path: Path) -> Format | None:
    """Return a file's format. A TI radar's saved stream has no suffix of its own."""
    suffix = suffix_of(path)
    if suffix in ('.dat', '.bin', '.raw') and path.is_file() and ti.has_packets(path):
        return Format(ti.ti_frames, Holds.RECORDING)
    return FORMATS.get(suffix)


def suffix_of(path: Path) -> str:
    """Return a file's suffix in the form that :data:`FORMATS` uses."""
    return '_sdepth.bin' if path.name.lower().endswith('_sdepth.bin') else path.suffix.lower()
