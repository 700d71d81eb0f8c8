"""Converts the frames from a sensor's driver in the same way as a reader converts a file's."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from fourdet.errors import FourdetError
from fourdet.io import Recording, RecordingReader
from fourdet.io.arrays import memory_frames
from fourdet.io.columns import Columns, in_one_unit
from fourdet.io.formats.ros import cloud_columns
from fourdet.io.poses import origin_for
from fourdet.io.reader import FramePreparer
from fourdet.io.sources import reading

from .buffer import Frame
from .clock import StreamClock
from .faults import BoundsWatch, StreamLog


class Intake:
    """Decodes a stream's frames, gives each a number and a time, and applies the poses.

    Args:
        preparer: Its reader decides which points and channels are kept.
        log: Receives the counts and warnings.
        watch: Is shown each frame as it was before cropping.
    """

    def __init__(self, preparer: FramePreparer, log: StreamLog, watch: BoundsWatch) -> None:
        self._watch = watch
        self._preparer, self._reader, self._log = preparer, preparer.reader, log
        self._clock, self._pushed = StreamClock(self._reader, log), 0
        self._pose: np.ndarray | None = None
        self._world_origin: np.ndarray | None = None

    def take(self, data: Any, timestamp: float | None, pose: Any) -> tuple[Frame, bool]:
        """Prepare the next frame. Return it, and whether the clock restarted at it."""
        with reading('the frame'):
            columns, stamp = self._read(data)
            points, rows = self._preparer.prepare(columns)
            self._watch.see(columns, len(rows))
        if pose is not None:
            self._pose = self._reader.turn_poses(_pose_matrix(pose))
        time, restarts = self._clock.tick(stamp if timestamp is None else timestamp)
        center, size = self._move_to_world(points), len(columns['x'])
        self._log.counts.update(frames=1, dropped_points=size - len(rows))
        self._pushed += 1
        frame = Frame(self._pushed - 1, time, points, center, rows, size, self._clock.origin)
        return frame, restarts

    def _read(self, data: Any) -> tuple[Columns, float | None]:
        if hasattr(data, 'point_step') and hasattr(data, 'fields'):
            return in_one_unit(cloud_columns(data), {'x': 'm'}, self._reader), stamp_of(data)
        (frame,) = memory_frames([data], self._reader)
        return frame.columns, None

    def _move_to_world(self, points: np.ndarray) -> np.ndarray | None:
        """Apply the latest pose to the points in place. Return the sensor's ``[3]`` position."""
        if self._pose is None:
            if self._reader.poses:
                self._log.warn(
                    'poses',
                    'the frames have no `pose`, but the model was trained with poses. Unless the '
                    'sensor stands still, give push() a pose for each frame',
                )
            return None
        rotation, sensor = self._pose[:3, :3], self._pose[:3, 3] * (self._reader.pose_scale or 1)
        origin = np.zeros(3) if self._preparer.origin is None else self._preparer.origin
        if self._world_origin is None:
            self._world_origin = origin_for((sensor + rotation @ origin)[None])
        points[:, :3] = (points[:, :3] + origin) @ rotation.T + (sensor - self._world_origin)
        return sensor - self._world_origin


def recorded_frames(recording: Recording, reader: RecordingReader, delay: float) -> Iterator[Frame]:
    """Yield a recording's frames as a live sensor would have sent them.

    If the reader has a ``split_gap``, its files leave out the empty frames. These are put back at
    the start of each pause and at the end, for a little longer than the stream's ``delay``.
    """
    video, numbers = recording.video, itertools.count()
    later_times = np.append(video.timestamps[1:], np.inf)
    first = float(video.timestamps[0])
    for place, (time, later) in enumerate(zip(video.timestamps.tolist(), later_times, strict=True)):
        points, center = video[place], None if video.centers is None else video.centers[place]
        rows = recording.input_rows[video.rows(place)]
        yield Frame(next(numbers), time, points, center, rows, recording.input_sizes[place], first)
        if reader.split_gap is not None:
            for missing in missing_times(time, later - time, reader.fps, delay):
                yield Frame(next(numbers), missing, points[:0], center, time_origin=first)


def missing_times(time: float, gap: float, fps: float, delay: float) -> list[float]:
    """Return the times of the frames that are missing in the ``gap`` seconds after ``time``.

    A long gap is filled only for a little longer than ``delay``, which is enough to end an action.
    """
    step = 1 / fps
    return [time + count * step for count in range(1, round(min(gap, delay + 3 * step) / step))]


def stamp_of(message: Any) -> float | None:
    """Return a ROS 1 or ROS 2 message's stamp in seconds, or None if it has none."""
    stamp = getattr(getattr(message, 'header', None), 'stamp', None)
    for whole, nanoseconds in ('sec', 'nanosec'), ('secs', 'nsecs'):
        if hasattr(stamp, whole):
            return getattr(stamp, whole) + getattr(stamp, nanoseconds) / 1e9
    return None


def _pose_matrix(pose: Any) -> np.ndarray:
    with reading('the pose'):
        matrix = np.array(pose, np.float64)
    if matrix.shape not in ((4, 4), (3, 4)) or not np.isfinite(matrix).all():
        raise FourdetError(
            'A pose must be a [4, 4] or [3, 4] matrix of finite numbers, from the sensor to the '
            f'world. This one has the shape {list(matrix.shape)}, and begins with '
            f'{matrix.ravel()[:4].tolist()}.'
        )
    return matrix
