"""Where a recording lies: an origin for map coordinates, and frames moved by their poses."""

from dataclasses import replace

import numpy as np

from . import sidecars
from .paging import release_pages
from .settings import ReaderSettings
from .sources import reading
from .video import Video

# Beyond this, float32 would round metres by several millimetres.
_FARTHEST_UNMOVED = 2.0**16


def origin_for(points: np.ndarray) -> np.ndarray:
    """What to subtract from ``[n, 3 + F]`` float64 points for float32 to hold them: ``[3]``."""
    middle = np.median(points[:, :3], axis=0).round()
    return middle if np.abs(middle).max() > _FARTHEST_UNMOVED else np.zeros(3)


def move_to_world(
    video: Video, origin: np.ndarray, file: sidecars.Poses, numbers: list, settings: ReaderSettings
) -> tuple[np.ndarray, Video]:
    """Move the points in place. Returns the world's origin, and the video with its sensor."""
    first = next(frame for frame in map(video.__getitem__, range(len(video))) if len(frame))
    with reading(file.path):
        poses = settings.turn_poses(sidecars.rows_of_frames(file.matrices, numbers))
        sensors = poses[:, :3, 3] * (settings.pose_scale or 1)
        sidecars.require_no_jump(sensors, numbers, first[:, :3])
        sensors *= 1 if settings.pose_scale else sidecars.pose_scale_of(sensors, first[:, :3])
    world_origin = origin_for(sensors[:1] + poses[0, :3, :3] @ origin)
    for place, (pose, sensor) in enumerate(zip(poses, sensors, strict=True)):
        xyz = video[place][:, :3]
        xyz[:] = (xyz + origin) @ pose[:3, :3].T + (sensor - world_origin)
        release_pages(xyz)
    return world_origin, replace(video, centers=sensors - world_origin)
