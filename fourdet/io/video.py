"""One recording, as frames of any size."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Video:
    """A sequence of frames, stored end to end.

    Attributes:
        points: ``[P, 3 + F]`` float32: the xyz and the features of all frames' points.
        ends: ``[frames]`` the row at which each frame ends.
        timestamps: ``[frames]`` float64 seconds.
    """

    points: np.ndarray
    ends: np.ndarray
    timestamps: np.ndarray

    @classmethod
    def from_frames(
        cls,
        frames: Iterable[np.ndarray],
        *,
        fps: float | None = None,
        timestamps: np.ndarray | None = None,
    ) -> 'Video':
        """Join ``[n, 3 + F]`` frames, timed by ``timestamps`` or ``fps``.

        Points with a NaN or an infinite value are left out.
        """
        kept = []
        for frame in frames:
            frame = np.asarray(frame, np.float32)
            if frame.ndim != 2 or frame.shape[1] < 3:
                raise ValueError(f'a frame must be [n, 3 + F], got {list(frame.shape)}')
            finite = np.isfinite(frame)
            kept.append(frame if finite.all() else frame[finite.all(axis=1)])
        if not any(len(frame) for frame in kept):
            raise ValueError('the video holds no points')
        if timestamps is None and fps is not None:
            timestamps = np.arange(len(kept)) / fps
        if timestamps is None or len(timestamps) != len(kept):
            raise ValueError('a video needs fps, or one timestamp a frame')
        ends = np.cumsum([len(frame) for frame in kept], dtype=np.int64)
        return cls(np.concatenate(kept), ends, np.asarray(timestamps, np.float64))

    def __len__(self) -> int:
        return len(self.ends)

    def __getitem__(self, frame: int) -> np.ndarray:
        """One frame's ``[n, 3 + F]`` points, without a copy."""
        frame = range(len(self))[frame]
        return self.points[self.ends[frame - 1] if frame else 0 : self.ends[frame]]
