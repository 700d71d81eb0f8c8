"""Files that go with a folder of frames: times, sensor poses and point labels."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from .columns import as_seconds
from .limits import check_limit
from .tables import Numbers, read_number_rows

TIMES, POSES, CALIBRATION = ('timestamps.txt', 'times.txt'), ('poses.txt',), ('calib.txt',)
LABELS = 'labels'
# A folder with such a name is a part of the recording above it, as in KITTI.
FRAME_FOLDERS = (
    'velodyne', 'lidar', 'radar', 'points', 'clouds', 'pointclouds', 'point_clouds', 'pcd', 'ply',
    'frames', 'scans', 'depth', 'depths', 'depth_raw', 'depth_images', 'depth_frames',
)  # fmt: skip


def find_sidecar(folder: Path, names: tuple[str, ...]) -> Path | None:
    """The first of these files or folders that is among the frames, or beside their folder."""
    homes = [folder, folder.parent] if folder.name.lower() in FRAME_FOLDERS else [folder]
    return next((home / name for home in homes for name in names if (home / name).exists()), None)


def poses_beside(path: Path) -> Path:
    """Where the poses of a recording in one file are."""
    return path.with_name(f'{path.stem}.{POSES[0]}')


def read_times(path: Path) -> np.ndarray:
    """``[frames]`` seconds from a file with one time a line."""
    rows = read_number_rows(path)
    if rows.shape[1] != 1:
        raise ValueError(f'it must have one time a line, and has {rows.shape[1]} numbers')
    return as_seconds(rows[:, 0])


def _as_matrices(rows: np.ndarray) -> np.ndarray:
    if not (np.abs(rows[:, rows.shape[1] == 8 :]) < 1e12).all():
        raise ValueError('a pose has a number that is not finite, or far too large')
    poses = np.tile(np.eye(4), (len(rows), 1, 1))
    if rows.shape[1] in (12, 16):
        poses[:, :3] = rows[:, :12].reshape(-1, 3, 4)
    elif rows.shape[1] in (7, 8) and np.allclose(np.linalg.norm(rows[:, -4:], axis=1), 1, atol=0.1):
        poses[:, :3, :3] = Rotation.from_quat(rows[:, -4:]).as_matrix()
        poses[:, :3, 3] = rows[:, -7:-4]
    else:
        raise ValueError('a pose is 12 or 16 numbers, row by row, or "[time] x y z qx qy qz qw"')
    if not np.allclose(poses[:, :3, :3] @ poses[:, :3, :3].swapaxes(1, 2), np.eye(3), atol=0.01):
        raise ValueError('the first three columns of a pose must be a rotation')
    return poses


def read_poses(path: Path) -> np.ndarray:
    """``[frames, 4, 4]`` matrices from the sensor's coordinates to the world's.

    KITTI's poses are its camera's, and ``Tr`` in the ``calib.txt`` beside them leads to the lidar.
    """
    poses, calibration = _as_matrices(read_number_rows(path)), path.with_name(CALIBRATION[0])
    lines = calibration.read_text('latin-1').splitlines() if calibration.is_file() else []
    for number, line in enumerate(lines, 1):
        if line.startswith('Tr:'):
            cells = line.split()[1:]
            values = Numbers().parse(cells, [number] * len(cells), f'Tr in {calibration.name}')
            to_camera = _as_matrices(values[None])[0]
            return np.linalg.inv(to_camera) @ poses @ to_camera
    return poses


def read_point_labels(path: Path) -> np.ndarray:
    """SemanticKITTI's ``.label``: a uint32 a point, whose upper half numbers the instance."""
    check_limit('POINTS', path.stat().st_size // 4)
    return np.fromfile(path, '<u4') & 0xFFFF
