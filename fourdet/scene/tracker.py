"""The scene stage, frame by frame."""

import math
from collections.abc import Sequence

import numpy as np

from fourdet.errors import FourdetError
from fourdet.io import Intrinsics, Video

from .background import KEY_FRAMES, Background, KeyFrame
from .cells import FARTHEST, choose_cell_size
from .episodes import frames_of_missed_motion
from .labelling import Dropped, label_points
from .memory import Memory
from .settings import SceneSettings
from .tracks import Tracks

Frames = Sequence[np.ndarray] | np.ndarray | Video

_FEWEST_POINTS = 8
# A stream chooses its cell size again when a frame has so many times more points.
_GROWTH = 3
# A long recording is searched for motion this many times in each `min_seconds`.
_LOOKS = 3


class SceneTracker:
    """Labels each point of a fixed sensor's frames with its subject's track, or as dropped.

    A subject is whatever moves, with the still parts that are attached to it. The room is learned
    from the frames pushed so far, so a subject is found within half a second of its first motion.

    Args:
        settings: By default, those of :class:`SceneSettings`.
        intrinsics: fx, fy, cx, cy in pixels, if the frames are ``[H, W]`` depth images. Otherwise
            they are ``[n, 3 + F]`` points in any order.
        empty_scene: Frames of the room without subjects. Then whatever else appears is a
            subject, even if it never moves.

    Attributes:
        untracked: The cells of the largest thing that moved in the last frame, and was no subject.

    Example:
        >>> tracker = SceneTracker()
        >>> for points, seconds in sensor:  # doctest: +SKIP
        ...     labels = tracker.push(points, seconds)
        ...     first_subject = points[labels == 0]
    """

    def __init__(
        self,
        settings: SceneSettings | None = None,
        intrinsics: Sequence[float] | None = None,
        empty_scene: Frames | None = None,
    ) -> None:
        self.settings = settings or SceneSettings()
        if intrinsics is not None and not (len(intrinsics) == 4 and all(intrinsics[:2])):
            raise FourdetError(f'intrinsics are four numbers, FX,FY,CX,CY, got {intrinsics}.')
        self._camera = None if intrinsics is None else Intrinsics(*intrinsics)
        self._rays: dict[tuple[int, ...], np.ndarray] = {}
        self._tracks = Tracks(self.settings.min_cells, self.settings.max_gap)
        self._cell_size, self._sized_by = self.settings.cell_size, 0
        self._background: Background | None = None
        self._memory: Memory | None = Memory(self.settings.memory)
        self._now, self.untracked = -np.inf, 0
        if empty_scene is not None:
            self._study(empty_scene, is_empty=True)
            if self._background is None:
                raise FourdetError('The recording of the empty scene holds no points.')

    @property
    def cell_size(self) -> float | None:
        """The edge of the voxels, in the data's unit, once a frame has had points."""
        return self._cell_size

    def study(self, frames: Frames, fps: float = 10.0) -> None:
        """Learn the room from a whole recording, before pushing its frames, and not as they come.

        Subjects are then found from their first frame, even if they move only once.

        Args:
            fps: The recording's frame rate, which decides how many frames are searched for motion.
        """
        key_frames = self._study(frames, is_empty=False)
        shortest = self.settings.min_seconds * fps  # The frames of the shortest motion that counts.
        if self._background is None or len(frames) <= KEY_FRAMES * max(shortest, 1):
            return
        step = max(math.ceil(shortest / _LOOKS - 1e-6), 1)
        looks = (
            (x, self._valid_points(self.points_of(frames[x]))) for x in range(0, len(frames), step)
        )
        fewest = max(math.ceil(shortest / step - 1e-6), 2)
        if places := frames_of_missed_motion(looks, self._background, fewest):
            for place in places:
                key_frames[place] = KeyFrame.of(self._valid_points(self.points_of(frames[place])))
            self._background = Background([key_frames[place] for place in sorted(key_frames)])

    def points_of(self, frame: np.ndarray) -> np.ndarray:
        """A frame's ``[n, 3]`` xyz. A depth image gives a point for each pixel, row by row."""
        frame = np.asarray(frame)
        if frame.dtype.kind not in 'fiu':
            raise FourdetError(f'A frame must hold numbers, got {frame.dtype}.')
        if not frame.size:
            return np.empty((0, 3), np.float32)
        if self._camera is None:
            if frame.ndim != 2 or frame.shape[1] < 3:
                raise FourdetError(f'A frame must be [n, 3 + F], got {list(frame.shape)}.')
            return frame[:, :3]
        if frame.ndim != 2:
            raise FourdetError(f'A depth image must be [H, W], got {list(frame.shape)}.')
        if frame.shape not in self._rays:
            rows, columns = np.indices(frame.shape).reshape(2, -1)
            rays = self._camera.unproject(columns, rows, np.ones(frame.size))
            self._rays = {frame.shape: np.ascontiguousarray(rays.T)}
        with np.errstate(invalid='ignore'):
            return (self._rays[frame.shape] * np.maximum(frame.ravel(), 0, dtype=np.float32)).T

    def push(self, frame: np.ndarray, timestamp: float) -> np.ndarray:
        """Take the next frame, and its time in seconds.

        Returns:
            ``[n]`` or ``[H, W]`` int32: each point's track from 0, or a :class:`Dropped` below 0.
        """
        if not (np.isfinite(timestamp) and timestamp >= self._now):
            raise FourdetError(f'The timestamp {timestamp} follows {self._now}.')
        self._now = timestamp
        xyz = self.points_of(frame)
        if self._memory and self._memory.wants_frame(timestamp):
            self._learn(xyz, self._memory)
        labels, self.untracked = self._label(xyz, self._tracks, timestamp)
        if self._memory:
            self._memory.notice(self.untracked, timestamp)
        return labels if self._camera is None else labels.reshape(np.shape(frame))

    def look_back(self, frames: Frames, timestamps: Sequence[float]) -> list[np.ndarray]:
        """Label the frames before the last one again, with the subjects that are known by now.

        That recovers the start of a motion, from before its subject was found.

        Returns:
            Each frame's ``[n]`` or ``[H * W]`` labels. The tracker stays as it was.
        """
        tracks = self._tracks.backwards()
        return [
            self._label(self.points_of(frames[place]), tracks, 2 * self._now - timestamps[place])[0]
            for place in reversed(range(len(frames)))
        ][::-1]

    def _label(self, xyz: np.ndarray, tracks: Tracks, time: float) -> tuple[np.ndarray, int]:
        points, valid = self._in_cells(xyz)
        if self._background is None:
            labels, untracked = np.full(len(points), Dropped.FLYING, np.int32), 0
        else:
            # A stream starts no track for an arm before it has learned which body is the arm's.
            only_known = self._memory is not None
            labels, untracked = label_points(
                points, valid, self._background, tracks, time, only_known
            )
        labels[~valid] = Dropped.INVALID
        return labels, untracked

    def _in_cells(self, xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """``[n, 3]`` points in cells from the sensor, and which are valid. Others become 0."""
        sensor = self.settings.sensor if self._camera is None else (0, 0, 0)
        axes = np.empty((3, len(xyz)), np.float32)
        with np.errstate(invalid='ignore', over='ignore'):
            for axis, source, origin in zip(axes, xyz.T, sensor, strict=True):
                shifted = source - np.float64(origin) if origin else source
                np.multiply(shifted, 1 / (self._cell_size or 1), out=axis, casting='unsafe')
            largest = np.abs(axes).max(axis=0)
        valid = (largest > 0) & (largest < (FARTHEST if self._cell_size else np.inf))
        if any(sensor):  # Drivers write a missing point as zeros in any coordinates.
            valid &= xyz.any(axis=1)
        np.copyto(axes, 0, where=~valid)
        return axes.T, valid

    def _valid_points(self, xyz: np.ndarray) -> np.ndarray:
        points, valid = self._in_cells(xyz)
        return points.T.compress(valid, axis=1).T

    def _choose_cell_size(self, xyz: np.ndarray) -> None:
        if self.settings.cell_size is None:
            self._cell_size = None
            points = self._valid_points(xyz)
            self._cell_size, self._sized_by = choose_cell_size(points), len(points)

    def _study(self, frames: Frames, is_empty: bool) -> dict[int, KeyFrame]:
        """Learn the room from frames at equal steps. Returns those, by their places."""
        places = np.linspace(0, len(frames) - 1, min(len(frames), KEY_FRAMES)).round().astype(int)
        clouds = [self.points_of(frames[place]) for place in places.tolist()]
        sizes = np.array([np.count_nonzero(self._in_cells(xyz)[1]) for xyz in clouds])
        self._memory = self._background = None
        if not (sizes >= _FEWEST_POINTS).any():
            return {}
        self._choose_cell_size(clouds[sizes.argmax()])
        valid = zip(places.tolist(), map(self._valid_points, clouds), strict=True)
        key_frames = {place: KeyFrame.of(xyz) for place, xyz in valid if len(xyz) >= _FEWEST_POINTS}
        if key_frames:
            self._background = Background(list(key_frames.values()), is_empty)
        return key_frames

    def _learn(self, xyz: np.ndarray, memory: Memory) -> None:
        points = self._valid_points(xyz)
        has_grown = len(points) >= max(_FEWEST_POINTS, _GROWTH * self._sized_by)
        if has_grown and self.settings.cell_size is None:
            self._choose_cell_size(xyz)
            self._tracks.forget()
            points, memory = self._valid_points(xyz), Memory(self.settings.memory)
        if len(points) >= _FEWEST_POINTS:
            memory.add(points, self._now)
        self._memory, self._background = memory, memory.background
