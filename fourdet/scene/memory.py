"""What a stream remembers of its room."""

import numpy as np

from .background import KEY_FRAMES, Background, KeyFrame
from .bodies import FEWEST_MOVED

_SECONDS_BETWEEN_KEY_FRAMES = 0.25
# Learning the background costs as much as ten frames. It is learned anew after the first time if
# so many cells move that are no subject's, and else after the second.
_SHORTEST_WAIT, _LONGEST_WAIT, _FEWEST_UNTRACKED = 0.25, 4.0, 8


class Memory:
    """Key frames from the last so many seconds, and the background that they give.

    Attributes:
        background: None until a frame has been added.
    """

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.background: Background | None = None
        self._frames: list[tuple[float, KeyFrame]] = []
        self._rare_motion: dict[float, float] = {}  # By the key frames' times.
        self._learned_at, self._wait, self._has_news = -np.inf, _SHORTEST_WAIT, False

    def wants_frame(self, time: float) -> bool:
        """Whether a key frame is due."""
        return not self._frames or time - self._frames[-1][0] >= _SECONDS_BETWEEN_KEY_FRAMES

    def notice(self, untracked_cells: int, time: float) -> None:
        """Note how much of a frame moves without being a subject."""
        self._has_news = untracked_cells >= _FEWEST_UNTRACKED
        if not self._has_news and time - self._learned_at >= self._wait:
            self._wait = _SHORTEST_WAIT

    def add(self, points: np.ndarray, time: float) -> None:
        """Keep a frame's ``[n, 3]`` valid points, and learn the background if that is due."""
        frames = [entry for entry in self._frames if time - entry[0] <= self.seconds]
        frames.append((time, KeyFrame.of(points)))
        if len(frames) > KEY_FRAMES:  # The further back, the wider the gaps may be.
            times = np.array([taken for taken, _ in frames])
            loss = (times[2:] - times[:-2]) / np.sqrt(time - times[1:-1])
            # Without the few frames in which a still person moved, they would become background.
            loss *= [1 + self._rare_motion.get(x, 0) / FEWEST_MOVED for x in times[1:-1]]
            del frames[1 + loss.argmin()]
        self._frames = frames
        if time - self._learned_at >= (self._wait if self._has_news else _LONGEST_WAIT):
            taken, key_frames = zip(*frames, strict=True)
            self.background, self._learned_at = Background(key_frames), time
            self._rare_motion = dict(zip(taken, self.background.rare_motion, strict=True))
            # A curtain that never becomes a subject must not slow the stream for good.
            self._wait = min(1.5 * self._wait, _LONGEST_WAIT) if self._has_news else self._wait
