"""Action recognition on a live sensor."""

from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.spatial import KDTree

from fourdet.datasets.recordings import NO_ACTION
from fourdet.errors import FourdetError
from fourdet.io import Video
from fourdet.io.arrays import array_frames
from fourdet.io.columns import as_seconds
from fourdet.io.reader import origin_for
from fourdet.io.sources import reading
from fourdet.models import Classifier

from .inferencer import Inferencer

_KEPT_POINTS, _COMPARED_POINTS, _MOST_FRAMES = 2048, 512, 2048
# Motion is measured against the frame this many seconds ago, which an action's clip starts with.
_LAG = 0.3
# A point has moved if nothing was within this share of the subject's size, nor within so many
# times the spacing of the points, which sampling alone accounts for.
_MOVED_BY_SIZE, _MOVED_BY_SPACING = 0.12, 3.0
_FEWEST_FOR_SPACING = 128
# A single jump looks like motion for as long as the lag.
_SHORTEST_ACTION = _LAG + 0.05
_SECONDS_BETWEEN_GUESSES = 0.3


class _Frame(NamedTuple):
    time: float
    points: np.ndarray


class StreamingRecognizer:
    """Takes frames one at a time. It finds actions by their motion, and classifies each.

    An action starts when points move, and ends after a pause without motion or without points.
    Memory is bounded: at most 2,048 frames of 2,048 points are kept.

    Args:
        checkpoint, device, imports, reader: As for :class:`Inferencer`. It must be a classifier's.
        min_score: Below this probability the answer is ``'no action'``.
        min_motion: A frame is idle if a smaller share of its points has moved.
        pause: So many idle seconds end an action.
        max_seconds: An action ends at this length at the latest.
    """

    def __init__(
        self,
        checkpoint: str | Path,
        device: str | torch.device = 'cpu',
        imports: Sequence[str] = (),
        reader: Mapping[str, Any] | None = None,
        *,
        min_score: float = 0.5,
        min_motion: float = 0.01,
        pause: float = 0.8,
        max_seconds: float = 10.0,
    ) -> None:
        if not (0 <= min_score <= 1 and 0 < min_motion <= 1 and 0 < pause < max_seconds):
            raise FourdetError(
                'min_score and min_motion are shares up to 1, and 0 < pause < max_seconds.'
            )
        self.inferencer = Inferencer(checkpoint, device, imports, reader)
        if not isinstance(self.inferencer.model, Classifier):
            raise FourdetError(f'Streaming needs a classifier, and {checkpoint} holds none.')
        self.min_score, self.min_motion = min_score, min_motion
        self.pause, self.max_seconds = pause, max_seconds
        self.reset()
        # Loading the kernels takes a second, which no frame should wait for.
        columns = 3 + len(self.inferencer.reader.channels)
        self.inferencer._classify(Video.from_frames([np.ones((1, columns))], fps=1))

    def reset(self) -> None:
        """Forget all frames, as for another recording."""
        self._frames: deque[_Frame] = deque(maxlen=_MOST_FRAMES)
        self._moving: deque[float] = deque(maxlen=_MOST_FRAMES)
        self._origin: np.ndarray | None = None
        self._now: float | None = None
        self._guess, self._guessed_at = _idle(), -np.inf

    def push(self, frame: np.ndarray, timestamp: float | None = None) -> dict[str, Any]:
        """Add ``[n, 3 + F]`` points, which may be none, or an ``[H, W]`` depth image.

        Args:
            timestamp: Seconds, or a Unix time in any unit. By default the frame rate decides.

        Returns:
            ``pred_class``, ``pred_label`` and ``pred_score``: ``'no action'`` and -1 when idle or
            unsure, and else the best guess so far. ``final`` is true once for each action, with
            the answer for the whole of it, and its ``start`` and ``end`` times.
        """
        points = self._points_of(frame)
        if timestamp is None:
            timestamp = 0.0 if self._now is None else self._now + 1 / self.inferencer.reader.fps
        timestamp = float(as_seconds(np.array([timestamp]))[0])
        if not np.isfinite(timestamp) or (self._now is not None and timestamp < self._now):
            raise FourdetError(
                f'The timestamp {timestamp} follows {self._now}. Call reset() to start again.'
            )
        self._now = now = timestamp
        ended = self._moving and (
            now - self._moving[-1] > self.pause or now - self._moving[0] > self.max_seconds
        )
        answer = self.flush() if ended else None
        while self._frames and not self._moving and now - self._frames[0].time > 2 * _LAG:
            self._frames.popleft()
        if len(points):
            if self._motion(points, now) >= self.min_motion:
                self._moving.append(now)
            self._frames.append(_Frame(now, points))
        if answer is None and self._moving and now - self._guessed_at >= _SECONDS_BETWEEN_GUESSES:
            self._guess, self._guessed_at = self._classify(views=1), now
        return answer or dict(self._guess)

    def flush(self) -> dict[str, Any]:
        """End the action in progress, as at the end of a recording, and answer for it."""
        answer = self._classify(views=None)
        if answer['pred_label'] >= 0:
            answer |= {'final': True, 'start': self._moving[0], 'end': self._moving[-1]}
        self._moving.clear()
        self._guess = _idle()
        return answer

    def _points_of(self, frame: np.ndarray) -> np.ndarray:
        reader = self.inferencer.reader
        with reading('the frame'):
            (read,) = array_frames({'data': [np.asarray(frame)]}, 'data', reader.source.camera)
            points, _ = reader.points_of(read.columns)
        if len(points):
            self._origin = origin_for(points) if self._origin is None else self._origin
            points[:, :3] -= self._origin
        kept = np.random.default_rng(len(points)).permutation(len(points))[:_KEPT_POINTS]
        return points[kept].astype(np.float32)

    def _motion(self, points: np.ndarray, now: float) -> float:
        """The share of ``[n, 3 + F]`` points, in random order, that lie where none was before."""
        if not self._frames:
            return float(len(points) < _FEWEST_FOR_SPACING)
        earlier = (frame for frame in reversed(self._frames) if now - frame.time >= _LAG)
        before, xyz = next(earlier, self._frames[0]).points[:, :3], points[:_COMPARED_POINTS, :3]
        tree = KDTree(before)
        reach = _MOVED_BY_SIZE * np.median(np.linalg.norm(xyz - np.median(xyz, axis=0), axis=1))
        if len(before) >= _FEWEST_FOR_SPACING:  # Fewer are a radar's, which reports only motion.
            spacing = np.median(tree.query(before[:_FEWEST_FOR_SPACING], [2])[0])
            reach = max(reach, _MOVED_BY_SPACING * spacing)
        return float((tree.query(xyz)[0] > reach).mean())

    def _classify(self, views: int | None) -> dict[str, Any]:
        if not self._moving or self._moving[-1] - self._moving[0] < _SHORTEST_ACTION:
            return _idle()
        start, end = self._moving[0] - _LAG, self._moving[-1]
        times, clouds = zip(*(f for f in self._frames if start <= f.time <= end), strict=True)
        video = Video.from_frames(clouds, timestamps=np.array(times))
        best = self.inferencer._classify(video, views)
        return {**best, 'final': False} if best['pred_score'] >= self.min_score else _idle()


def _idle() -> dict[str, Any]:
    return {'pred_class': NO_ACTION, 'pred_label': -1, 'pred_score': 0.0, 'final': False}
