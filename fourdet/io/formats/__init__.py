"""The file formats, with one module each, and the table that picks one by a file's suffix.

To add a format, write a function ``frames(path, settings)`` and list it in :data:`FORMATS`. The
function should:

- import its library with :func:`~fourdet.io.libraries.library`, so that only its users need it;
- check sizes with :func:`~fourdet.io.limits.check_limit` before it loads anything large;
- call the library inside :func:`~fourdet.io.limits.decoding`, which reports damaged files;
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
from . import arrow, hdf5, las, matlab, movie, npy, pcd, ply, png, raw, ros, table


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
    '.npy': Format(npy.npy_frames, Holds.EITHER),
    '.npz': Format(npy.npz_frames, Holds.EITHER),
    '.mat': Format(matlab.mat_frames, Holds.EITHER),
    '.h5': Format(hdf5.h5_frames, Holds.EITHER),
    '.hdf5': Format(hdf5.h5_frames, Holds.EITHER),
    '.xyz': Format(table.table_frames, Holds.USUALLY_FRAME),
    '.txt': Format(table.table_frames, Holds.USUALLY_FRAME, table.may_be_points),
    '.pts': Format(table.table_frames, Holds.USUALLY_FRAME),
    '.asc': Format(table.table_frames, Holds.USUALLY_FRAME),
    '.csv': Format(table.table_frames, Holds.EITHER),
    '.tsv': Format(table.table_frames, Holds.EITHER),
    '.parquet': Format(arrow.arrow_frames, Holds.EITHER),
    '.feather': Format(arrow.arrow_frames, Holds.EITHER),
    '.arrow': Format(arrow.arrow_frames, Holds.EITHER),
    '.avi': Format(movie.movie_frames, Holds.RECORDING),
    '.mkv': Format(movie.movie_frames, Holds.RECORDING, movie.may_be_depth),
    '.bag': Format(ros.bag_frames, Holds.RECORDING),
    '.db3': Format(ros.bag_frames, Holds.RECORDING),
    '.mcap': Format(ros.bag_frames, Holds.RECORDING),
    '_sdepth.bin': Format(raw.sdepth_frames, Holds.RECORDING),
}


def suffix_of(path: Path) -> str:
    """Return a file's suffix in the form that :data:`FORMATS` uses."""
    return '_sdepth.bin' if path.name.lower().endswith('_sdepth.bin') else path.suffix.lower()
