"""What a folder of frames says besides its points: frame numbers, times and point labels.

They come from the frames' file names, and from sidecar files such as ``times.txt``. Lists of
times are read in :mod:`.frame_times`, and poses in :mod:`.world`.
"""

import os
import re
from datetime import datetime, timezone
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

import numpy as np

from .columns import SMALLEST_UNIX_TIME
from .decoding import check_limit, reading
from .listing import NUMBER, visible_entries
from .tables import open_text

POSES, CALIBRATION = ('poses.txt',), ('calib.txt',)
LABELS = 'labels'
# A folder with one of these names holds the frames of the recording above it, as in KITTI.
FRAME_FOLDERS = (
    'velodyne', 'lidar', 'radar', 'points', 'clouds', 'pointclouds', 'point_clouds', 'pcd', 'ply',
    'frames', 'scans', 'depth', 'depths', 'depth_raw', 'depth_images', 'depth_frames',
    'velodyne_points',
)  # fmt: skip
_SENSOR = '|'.join([*FRAME_FOLDERS, 'frame', 'scan', 'cloud'])
TIMES = re.compile(
    rf'(?i)(({_SENSOR})[_ -]?)?((time[_ -]?)?stamps?|times?)([_ -]({_SENSOR}))?\.(txt|csv|tsv)'
)
"""The names of a list of times, such as ``times.txt`` or ``Depth_timestamps.csv``."""
# KITTI's raw drives keep their frames one level deeper, in velodyne_points/data.
_INNER_FOLDER = 'data'
_DATE = re.compile(r'(?<!\d)(20\d\d)' + r'\D?(\d\d)' * 5 + r'\D?(\d*)', re.ASCII)
_SECONDS_AND_FRACTION = re.compile(r'(?<!\d)(\d{10})[_-](\d{6}|\d{9})(?!\d)')
# RealSense's converter ends a name with milliseconds, to 14 decimal places.
_MILLISECONDS = re.compile(r'_(\d+\.\d{14})$')


def frame_folders_in(folder: Path) -> list[Path]:
    """List the subfolders of a recording that may hold its frames."""
    named = [path for path in visible_entries(folder) if path.name.lower() in FRAME_FOLDERS]
    outer = [folder, *named] if folder.name.lower() in FRAME_FOLDERS else named
    return [path for path in (*named, *(x / _INNER_FOLDER for x in outer)) if path.is_dir()]


def _homes(folder: Path) -> list[Path]:
    """List the places of sidecar files, which are among the frames or beside their folder."""
    homes = [folder]
    if folder.name == _INNER_FOLDER and folder.parent.name.lower() in FRAME_FOLDERS:
        homes.append(folder.parent)
    if homes[-1].name.lower() in FRAME_FOLDERS:
        homes.append(homes[-1].parent)
    return homes


def find_sidecar(folder: Path, names: tuple[str, ...]) -> Path | None:
    """Find a file or folder with one of these names that belongs to a folder of frames."""
    paths = (home / name for home in _homes(folder) for name in names)
    return next(filter(Path.exists, paths), None)


def find_times(folder: Path) -> Path | None:
    """Find the list of times of a folder of frames."""
    for home in _homes(folder):
        names = sorted(filter(TIMES.fullmatch, os.listdir(home)), reverse=True)
        names.sort(key=lambda name: not name.startswith('time'))
        if home != folder:  # Beside the folder, a list may belong to another sensor's folder.
            others = [x.name.lower() for x in frame_folders_in(home) if x not in _homes(folder)]
            names = [name for name in names if not any(x in name.lower() for x in others)]
        if names:
            return home / names[0]
    return None


def sidecar_files(folder: Path) -> list[Path]:
    """List all the sidecar files that belong to a folder of frames."""
    found = (find_sidecar(folder, names) for names in (POSES, CALIBRATION, (LABELS,)))
    paths = [path for path in (find_times(folder), *found) if path]
    return [file for path in paths for file in (visible_entries(path) if path.is_dir() else [path])]


def poses_beside(path: Path) -> Path:
    """Return where the poses of a single-file recording belong: ``NAME.poses.txt``."""
    return path.with_name(f'{path.stem}.{POSES[0]}')


def metadata_beside(path: Path) -> Path:
    """Return where RealSense's viewer describes a raw depth image: ``NAME_metadata.csv``."""
    return path.with_name(f'{path.stem}_metadata.csv')


def rows_of_frames(rows: np.ndarray, numbers: list) -> np.ndarray:
    """Pick each frame's row of a sidecar file, which may also have rows for missing frames."""
    if len(rows) == len(numbers):
        return rows
    if len(rows) == max(numbers) - min(numbers) + 1:
        return rows[np.array(numbers, np.int64) - int(min(numbers))]
    raise ValueError(
        f'it has {len(rows):,} lines for {len(numbers):,} frames, but needs one line per frame'
    )


def numbers_and_times(files: list[Path]) -> tuple[list, list, bool]:
    """Read the frames' numbers and times from their file names.

    Args:
        files: One file per frame, in natural order.

    Returns:
        The frame numbers, which count from 0 if the names have none; the times, which are None if
        the names have none; and whether the unit of the times is unknown. If known, it is seconds.
    """
    stems = [_SECONDS_AND_FRACTION.sub(r'\1.\2', path.stem) for path in files]
    numbers: list = list(range(len(files)))
    times: list = list(map(_date_in, stems))
    if None not in times and all(a < b for a, b in pairwise(times)):
        return numbers, times, False
    if all(stamps := list(map(_MILLISECONDS.search, stems))):
        times = [float(stamp[1]) / 1000 for stamp in stamps if stamp]
        if all(a < b for a, b in pairwise(times)):
            return numbers, times, False
    found = [list(map(Decimal, NUMBER.findall(stem))) for stem in stems]
    varying = [field for field in zip(*found, strict=False) if len(set(field)) > 1]
    rising = [field for field in varying if all(a < b for a, b in pairwise(field))]
    if varying and not rising:
        place = next(p for p, (a, b) in enumerate(pairwise(varying[-1])) if a >= b)
        raise ValueError(
            f'{files[place].name} and {files[place + 1].name} do not look like frames of the same '
            'recording. Give each recording its own folder, and number its files in order'
        )
    times, unitless = [None] * len(files), False
    # If several numbers rise, the slowest is the frame number. It comes last here, and so wins.
    for field in sorted(rising, key=lambda field: field[0] - field[-1]):
        if field[-1] >= SMALLEST_UNIX_TIME or any(value % 1 for value in field):
            times, unitless = list(map(float, field)), True
        else:
            numbers = list(map(float, field))
    return numbers, times, unitless


def _date_in(stem: str) -> float | None:
    """Convert a date in a file name, such as ``20240101_120059.900``, to Unix seconds."""
    if not (match := _DATE.search(stem)):
        return None
    *parts, fraction = match.groups()
    try:
        moment = datetime(*map(int, parts), tzinfo=timezone.utc)  # type: ignore[arg-type, misc]
    except ValueError:
        return None
    return moment.timestamp() + float(f'0.{fraction}')


def read_calibration(path: Path) -> dict[str, list[str]]:
    """Read the cells of each ``name: numbers`` line of KITTI's ``calib.txt``, if it exists.

    The names are in lower case.
    """
    if not path.is_file():
        return {}
    with reading(path), open_text(path) as stream:
        if not (text := stream.read()).strip():
            raise ValueError(
                'it is empty. Restore it, or remove it if the poses need no conversion'
            )
    return {name.lower(): cells.split() for name, cells in re.findall(r'(\w+) *:(.*)', text)}


def lacks_lidar_calibration(path: Path) -> bool:
    """Whether a ``calib.txt`` describes only the cameras, as the one with KITTI's images does."""
    names = read_calibration(path)
    return 'tr' not in names and any(re.fullmatch(r'p\d', name) for name in names)


def read_point_labels(path: Path) -> np.ndarray:
    """Read the ``[n]`` classes in one of SemanticKITTI's ``.label`` files.

    Each point has a uint32, whose lower half is its class and whose upper half is its instance.
    """
    check_limit('POINTS', path.stat().st_size // 4)
    if path.stat().st_size % 4:
        raise ValueError('it is truncated, or does not hold one uint32 per point')
    return np.fromfile(path, '<u4') & 0xFFFF
