"""Reads a moving sensor's poses, applies them, and recentres map coordinates."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy

from ..io import sidecars
from .cells import NumberFormat
from .columns import plain_name
from .decoding import reading
from .paging import release_pages
from .settings import ReaderSettings, settle
from .tables import Table, find_numbers, find_row, head_of, split_line
from .video import Video

# Beyond this distance from the origin, float32 rounds metres by several millimetres.
_FARTHEST_UNMOVED = 2.0**16
# Points that are typically further from the sensor than this must be in a smaller unit.
_FARTHEST_IN_METRES, _FARTHEST_IN_CENTIMETRES = 100, 500
# A step is a jump if it is this many times both the usual step and the points' usual range.
_JUMP = 20
# From the drawing of the car in Geiger et al. (2013): the camera is 27 cm ahead and 8 cm lower.
_NOMINAL_LIDAR_TO_CAMERA = ((0, -1, 0, 0), (0, 0, -1, -0.08), (1, 0, 0, -0.27), (0, 0, 0, 1))
_QUATERNION_TITLE = re.compile(r'(.*_)?(q|quat|quaternion|rot|rotation|orient\w*)(_|_.*_)?[xyzw]')
_POSITION_TITLE = re.compile(r'(.*_|[tp]|pos\w*|trans\w*)?[xyz]')


class Poses(NamedTuple):
    """A file of poses, and its ``[lines, 4, 4]`` sensor-to-world matrices."""

    path: Path
    matrices: np.ndarray


def origin_for(points: np.ndarray) -> np.ndarray:
    """Return the ``[3]`` offset to subtract from ``[n, 3 + F]`` points before they become float32.

    It is zero unless the points are so far from the origin that they would lose precision.
    """
    middle = np.median(points[:, :3], axis=0).round()
    return middle if np.abs(middle).max() > _FARTHEST_UNMOVED else np.zeros(3)


def move_to_world(
    video: Video, origin: np.ndarray, file: Poses, numbers: list, settings: ReaderSettings
) -> tuple[np.ndarray, Video]:
    """Move each frame's points by its pose, in place.

    Args:
        video: The frames, in the sensor's coordinates.
        origin: The ``[3]`` offset that was subtracted from the points.
        file: The poses.
        numbers: The frame numbers, which pick the poses if some frames are missing.
        settings: The reader's settings.

    Returns:
        The new offset, and the video with the sensor's positions as its ``centers``.
    """
    first = next(frame for frame in map(video.__getitem__, range(len(video))) if len(frame))
    usual_range = float(np.median(np.linalg.norm(first[:, :3].astype(np.float64), axis=1)))
    with reading(file.path):
        poses = settings.turn_poses(sidecars.rows_of_frames(file.matrices, numbers))
        sensors = poses[:, :3, 3] * (settings.pose_scale or 1)
        _require_no_jump(sensors, numbers, usual_range)
        sensors *= 1 if settings.pose_scale else _pose_scale(sensors, usual_range)
    world_origin = origin_for(sensors[:1] + poses[0, :3, :3] @ origin)
    for place, (pose, sensor) in enumerate(zip(poses, sensors, strict=True)):
        xyz = video[place][:, :3]
        xyz[:] = (xyz + origin) @ pose[:3, :3].T + (sensor - world_origin)
        release_pages(xyz)
    return world_origin, replace(video, centers=sensors - world_origin)


def read_poses(path: Path, settings: ReaderSettings) -> Poses:
    """Read a file with one pose per frame.

    KITTI gives the poses of its camera. They are converted to the lidar's with the matrix ``Tr``
    from the ``calib.txt`` beside them.
    """
    with reading(path):
        poses = _as_matrices(_pose_rows(path, settings))
        to_camera = _lidar_to_camera(path.with_name(sidecars.CALIBRATION[0]), settings)
    return Poses(path, poses if to_camera is None else np.linalg.inv(to_camera) @ poses @ to_camera)


def _pose_rows(path: Path, settings: ReaderSettings) -> np.ndarray:
    """Read the ``[lines, C]`` numbers of the poses, picking columns by their titles if possible."""
    head = head_of(path)
    table, titles = find_numbers(path, head, 4) or (None, [])
    if not titles and (found := find_row(head, lambda cells: bool(_pose_columns(cells)))):
        place, delimiter = found
        # The rows are not all numbers, because they also hold text such as the image's name.
        if delimiter != ' ' and delimiter in ''.join(head[place + 1 :]):
            titles = split_line(head[place].lstrip('# '), delimiter)
            table = Table(path, head, place + 1, delimiter, titles, '#')
    if table is None:
        raise ValueError('it has no line of numbers that could be a pose')
    places = _pose_columns(titles) or range(len(table.headers))
    # No column counts as a coordinate here. A whole number among coordinates suggests thousands
    # separators, but rotations contain whole numbers in any unit.
    columns = table.read([], places, places, settings.decimal)
    return np.stack([columns[place] for place in places], axis=1)


def _pose_columns(titles: list[str]) -> list[int]:
    """Return the indices of ``x y z qx qy qz qw``, or nothing unless the titles name them all."""
    names = list(map(plain_name, titles))
    found: dict[str, int] = {}
    # Other titles may end in x, y or z too. Prefer those that look like a position, and among
    # them the first, since velocities and the like come later.
    for name in sorted(names, key=lambda name: not _POSITION_TITLE.fullmatch(name)):
        prefix = 'q' if _QUATERNION_TITLE.fullmatch(name) else ''
        found.setdefault(prefix + name[-1:], names.index(name))
    wanted = ('x', 'y', 'z', 'qx', 'qy', 'qz', 'qw')
    return [found[name] for name in wanted] if found.keys() >= set(wanted) else []


def _as_matrices(rows: np.ndarray) -> np.ndarray:
    """Convert poses, written as matrices or with quaternions, to ``[frames, 4, 4]``."""
    if rows.shape[1] == 4 and not len(rows) % 4:  # Each matrix takes four lines.
        rows = rows.reshape(-1, 16)
    rows = rows[:, 1:] if rows.shape[1] == 8 else rows  # Drop the time.
    if not (np.abs(rows) < 1e12).all():
        raise ValueError('a pose contains a number that is not finite, or far too large')
    poses = np.tile(np.eye(4), (len(rows), 1, 1))
    if rows.shape[1] == 16 and not np.allclose(rows[:, 12:], [0, 0, 0, 1], atol=1e-3):
        raise ValueError('a pose of 16 numbers must end in 0 0 0 1. Write the matrix row by row')
    if rows.shape[1] in (12, 16):
        poses[:, :3] = rows[:, :12].reshape(-1, 3, 4)
    elif rows.shape[1] == 7 and np.allclose(np.linalg.norm(rows[:, 3:], axis=1), 1, atol=0.1):
        poses[:, :3, :3] = scipy.spatial.transform.Rotation.from_quat(rows[:, 3:]).as_matrix()
        poses[:, :3, 3] = rows[:, :3]
    else:
        raise ValueError(
            'a pose must be a matrix of 12 or 16 numbers, written row by row, or '
            '"[time] x y z qx qy qz qw" with a unit quaternion'
        )
    if not np.allclose(poses[:, :3, :3] @ poses[:, :3, :3].swapaxes(1, 2), np.eye(3), atol=0.01):
        raise ValueError('the first three columns of a pose must be a rotation matrix')
    return poses


def _lidar_to_camera(calibration: Path, settings: ReaderSettings) -> np.ndarray | None:
    """Return the ``[4, 4]`` matrix from the lidar to the camera, or None if there is no camera."""
    if (cells := sidecars.read_calibration(calibration).get('tr')) is not None:
        with reading(calibration):
            values = list(map(NumberFormat.of(cells, [], ' ').parse, cells))
            return _as_matrices(np.array([values]))[0]
    if not sidecars.lacks_lidar_calibration(calibration):
        return None
    if not settings.nominal_calibration:
        doubt = (
            f"these are a camera's poses, but {calibration.name} has no line 'Tr:' to convert "
            "them to the lidar's. Use the calib.txt from KITTI's calibration download, or ignore "
            "the poses with --no-poses. If they already are the lidar's, remove calib.txt. You "
            "can also assume KITTI's nominal mounting, which is accurate to about a degree"
        )
        settle('nominal_calibration', True, doubt)
    return np.array(_NOMINAL_LIDAR_TO_CAMERA)


def _require_no_jump(positions: np.ndarray, numbers: list, usual_range: float) -> None:
    """Raise ``ValueError`` if the sensor suddenly moves much further than it usually does.

    Args:
        positions: The sensor's ``[frames, 3]`` positions.
        numbers: The frame numbers. The sensor keeps moving while frames are missing.
        usual_range: The median distance from the sensor to its points.
    """
    steps = np.linalg.norm(np.diff(positions, axis=0), axis=1) / np.maximum(np.diff(numbers), 1)
    if not len(steps):
        return
    usual_step = np.percentile(steps, 25, method='lower')
    if len(jumps := np.flatnonzero(steps > _JUMP * max(usual_step, usual_range))):
        raise ValueError(
            f'the sensor jumps by {steps[jumps[0]]:,.0f} from pose {jumps[0] + 1} to pose '
            f'{jumps[0] + 2}, but usually moves about {usual_step:.2g} per frame. Correct the '
            'pose, or split the recording there'
        )


def _pose_scale(positions: np.ndarray, usual_range: float) -> float:
    """Guess the factor that brings the sensor's ``[frames, 3]`` positions to its points' unit."""
    steps = np.linalg.norm(np.diff(positions, axis=0), axis=1)
    step, travel = float(steps.mean()) if len(steps) else 0.0, np.ptp(positions, axis=0).max()
    barely_moves = step > 0 and (travel < usual_range / 50 or step < usual_range / 5000)
    scale = 1.0
    if usual_range > _FARTHEST_IN_METRES and barely_moves:
        scale = 100.0 if usual_range < _FARTHEST_IN_CENTIMETRES else 1000.0
    elif step > 3 * usual_range:
        scale = 0.001
    doubt = (
        f'the points are about {usual_range:.3g} from the sensor, which moves {step:.3g} per '
        'frame, so poses and points may be in different units (if not, use a scale of 1)'
    )
    return settle('pose_scale', scale, doubt if scale != 1 else None)
