"""A recording in memory, as a sequence of frames of any size."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np


def thinned_rows(count: int, max_points: int) -> np.ndarray:
    """Choose at most ``max_points`` of a frame's ``count`` rows, in ascending order.

    The random choice is seeded by ``count``, so the same frame always gives the same rows.
    """
    if count <= max_points:
        return np.arange(count)
    return np.sort(np.random.default_rng(count).choice(count, max_points, replace=False))


@dataclass(frozen=True)
class Video:
    """A sequence of point cloud frames, stored end to end.

    Frames and points with the label -1 are left out of training and scoring.

    Attributes:
        points: The ``[P, 3 + F]`` float32 coordinates and features of the points of all frames.
        ends: The ``[frames]`` row of ``points`` at which each frame ends.
        timestamps: The ``[frames]`` times, in float64 seconds.
        frame_labels: The ``[frames]`` classes, for action segmentation.
        point_labels: The ``[P]`` classes, for semantic segmentation.
        centers: The ``[frames, 3]`` reference point of each frame, such as the sensor's position.

    Example:
        >>> video = Video.from_frames([np.ones((5, 3)), np.ones((7, 3))], fps=10)
        >>> len(video), video[1].shape
        (2, (7, 3))
    """

    points: np.ndarray
    ends: np.ndarray
    timestamps: np.ndarray
    frame_labels: np.ndarray | None = None
    point_labels: np.ndarray | None = None
    centers: np.ndarray | None = None

    @classmethod
    def from_frames(
        cls,
        frames: Iterable[np.ndarray],
        *,
        fps: float | None = None,
        timestamps: np.ndarray | None = None,
        frame_labels: np.ndarray | None = None,
        point_labels: Sequence[np.ndarray] | None = None,
        centers: np.ndarray | None = None,
    ) -> 'Video':
        """Build a video from ``[n, 3 + F]`` frames. Points with NaN or infinity are dropped.

        Give either ``timestamps`` or ``fps``. ``point_labels`` has an ``[n]`` array for each frame.
        """
        frames = [np.asarray(frame, np.float32) for frame in frames]
        for frame in frames:
            if frame.ndim != 2 or frame.shape[1] < 3:
                raise ValueError(f'a frame must be [n, 3 + F], got {list(frame.shape)}')
        if not frames:
            raise ValueError('the video holds no points')
        sizes = [len(frame) for frame in frames]
        if timestamps is None and fps is not None:
            timestamps = np.arange(len(frames)) / fps
        if timestamps is None or len(timestamps) != len(frames):
            raise ValueError('a video needs either fps, or one timestamp per frame')
        if frame_labels is not None and np.shape(frame_labels) != (len(frames),):
            raise ValueError(
                f'{len(frames)} frames have {np.size(frame_labels)} labels, but need one each'
            )
        if centers is not None and np.shape(centers) != (len(frames), 3):
            raise ValueError(f'centers must be [{len(frames)}, 3], got {list(np.shape(centers))}')
        if point_labels is not None and list(map(np.shape, point_labels)) != [(n,) for n in sizes]:
            raise ValueError('point_labels must have one label per point in every frame')
        video = cls(
            np.concatenate(frames),
            np.cumsum(sizes, dtype=np.int64),
            np.asarray(timestamps, np.float64),
            None if frame_labels is None else np.asarray(frame_labels, np.int64),
            None if point_labels is None else np.concatenate(point_labels).astype(np.int16),
            None if centers is None else np.asarray(centers, np.float64),
        )
        if not (finite := np.isfinite(video.points)).all():
            video = video.keep_rows(np.flatnonzero(finite.all(axis=1)))
        if not len(video.points):
            raise ValueError('the video holds no points')
        return video

    def __len__(self) -> int:
        return len(self.ends)

    def __getitem__(self, frame: int) -> np.ndarray:
        """Return one frame's ``[n, 3 + F]`` points, without copying them."""
        return self.points[self.rows(frame)]

    def rows(self, frame: int) -> slice:
        """Return a frame's slice of :attr:`points` and :attr:`point_labels`."""
        ends = self.ends
        end = ends.item(frame)  # This raises IndexError if the frame is out of range.
        return slice(ends.item(frame - 1) if frame % len(ends) else 0, end)

    def keep_rows(self, rows: np.ndarray) -> 'Video':
        """Return the video with only the points in ``rows``, which must be ascending."""
        return dataclasses.replace(
            self,
            points=self.points[rows],
            ends=np.searchsorted(rows, self.ends),
            point_labels=None if self.point_labels is None else self.point_labels[rows],
        )

    def cut(self, start: int, stop: int) -> 'Video':
        """Return the frames ``start:stop``, without copying their points."""
        frames, rows = slice(start, stop), slice(self.rows(start).start, self.ends[stop - 1])
        return Video(
            self.points[rows],
            self.ends[frames] - rows.start,
            self.timestamps[frames],
            None if self.frame_labels is None else self.frame_labels[frames],
            None if self.point_labels is None else self.point_labels[rows],
            None if self.centers is None else self.centers[frames],
        )

    def thin(self, max_points: int, rng: np.random.Generator | None = None) -> 'Video':
        """Return the video with at most ``max_points`` random points per frame.

        Without ``rng``, these are the points that a reader with the same ``max_points`` would keep.
        """

        def draw(count: int) -> np.ndarray:
            return rng.permutation(count)[:max_points] if rng else thinned_rows(count, max_points)

        rows = [s.start + draw(s.stop - s.start) for s in map(self.rows, range(len(self)))]
        return self.keep_rows(np.sort(np.concatenate(rows)))
