"""Finds the stretches of a stream in which something moves. The model runs only during them."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from .buffer import MOST_FRAMES, Frame

LAG = 0.3
"""Each frame is compared with the frame from this many seconds earlier."""
# If points jump just once, that looks like motion for LAG seconds. A camera's motion lasts longer.
_SHORTEST_MOTION = LAG + 0.05
# The comparison uses at most this many points of the new frame, and of the earlier frame.
_COMPARED_POINTS, _REFERENCE_POINTS = 512, 2048
# A point has moved if the earlier frame has no point near it. "Near" is the larger of this fraction
# of the subject's size and this multiple of the spacing between points. Resampling a still surface
# shifts its points by about their spacing, which must not count as motion.
_MOVED_BY_SIZE, _MOVED_BY_SPACING = 0.12, 3.0
# A frame with fewer points is treated as a radar's, whose points themselves indicate motion.
_FEWEST_DENSE = 128
# A radar's stray points come one at a time. So a frame's first moved point does not count, and a
# stretch needs this many others.
_FEWEST_MOVED = 8

# Fixed reflectors are sought only in frames with fewer points than the first number. The second is
# how many such frames are remembered.
_FEWEST_WITHOUT_REFLECTORS, _REMEMBERED_FRAMES = 16, 64
# A reflector's echoes fall within a radius of this fraction of its distance from the sensor.
_ECHO_SCATTER = 0.05
# A point is a reflector's echo if this many earlier points lie within that radius, and they make up
# this fraction of all the points within three radii. A gesture's points fill the space around them,
# and so fail the second test.
_FEWEST_ECHOES, _ECHO_SHARE = 2, 0.6
# A point is also an echo if this many frames had a point within three radii, with at most this many
# points per frame on average. A person gives several points in each frame.
_FEWEST_WIDE_ECHOES, _MOST_ECHOES_A_FRAME = 8, 1.5


def is_detections(sizes: Sequence[int] | np.ndarray) -> bool:
    """Whether frames of these sizes are a radar's: few points, and a number that varies."""
    return bool(max(sizes) < _FEWEST_DENSE and min(sizes) < max(sizes))


@dataclass
class Stretch:
    """Motion without a pause. Times are those of frames, on the sensor's clock.

    Attributes:
        start, last_moved: When the first and the latest clear motion were seen.
        end: The latest frame that belongs to the stretch. It may be a faint one after the last
            clear motion.
    """

    start: float
    last_moved: float
    end: float


class _Seen(NamedTuple):
    time: float
    xyz: np.ndarray


class MotionDetector:
    """Compares each frame with an earlier one, ignoring stray points and fixed reflectors.

    Args:
        min_motion: A frame is idle if a smaller share of its points has moved. With 0, none is.

    Attributes:
        stretch: The stretch in progress. Whoever ends it sets this to None.
    """

    def __init__(self, min_motion: float) -> None:
        self.min_motion = min_motion
        self.stretch: Stretch | None = None
        self._is_confirmed = False
        self._earlier: deque[_Seen] = deque(maxlen=MOST_FRAMES)
        self._echoes: deque[np.ndarray] = deque(maxlen=_REMEMBERED_FRAMES)
        self._sizes: deque[int] = deque(maxlen=_REMEMBERED_FRAMES)
        self._evidence: deque[tuple[float, int]] = deque(maxlen=MOST_FRAMES)

    def add(self, frame: Frame) -> None:
        """Start or extend :attr:`stretch` if the next frame shows motion."""
        now, count = frame.time, len(frame.points)
        self._sizes.append(count)
        moved = self._count_moved(frame) if self.min_motion else count
        if moved < self.min_motion * count:
            moved = 0
        is_radar, stretch = is_detections(self._sizes), self.stretch
        clear = moved - 1 if is_radar else moved
        has_faded = clear < 1 and stretch is not None and now - stretch.last_moved > LAG
        if is_radar and has_faded and not self._is_confirmed:
            self.stretch = None  # It was clutter.
        if clear > 0 or not self.min_motion:
            self._evidence.append((now, clear))
            start = now if self.stretch is None else self.stretch.start
            self._is_confirmed = (self._is_confirmed and start < now) or self.is_enough(start, now)
            self.stretch = Stretch(start, now, now)
        elif moved and self.stretch and now - self.stretch.last_moved <= LAG:
            self.stretch.end = now

    def has_ended(self, now: float, pause: float, max_seconds: float) -> bool:
        """Whether the stretch in progress has been followed by a pause, or has grown too long."""
        if self.stretch is None:
            return False
        return now - self.stretch.end > pause or now - self.stretch.start > max_seconds

    def is_enough(self, start: float, end: float) -> bool:
        """Whether the motion between these times is more than noise."""
        if not self.min_motion:
            return True
        seen = [(time, count) for time, count in self._evidence if start <= time <= end]
        if len(seen) < 2 or sum(count for _, count in seen) < _FEWEST_MOVED:
            return False
        return is_detections(self._sizes) or seen[-1][0] - seen[0][0] >= _SHORTEST_MOTION

    def forget_before(self, time: float) -> None:
        """Save time by dropping the evidence that :meth:`is_enough` will no longer be asked for."""
        while self._evidence and self._evidence[0][0] < time:
            self._evidence.popleft()

    def _count_moved(self, frame: Frame) -> int:
        """Return how many points have moved, estimated from a sample if there are many."""
        if not (count := len(frame.points)):
            return 0
        shuffled = frame.points[np.random.default_rng(count).permutation(count)[:_REFERENCE_POINTS]]
        xyz = shuffled[:_COMPARED_POINTS, :3]
        moved = self._moved(xyz, self._reference(frame.time))
        self._earlier.append(_Seen(frame.time, shuffled[:, :3]))
        if count < _FEWEST_WITHOUT_REFLECTORS:
            moved &= ~self._are_reflectors(xyz)
            self._echoes.append(xyz)
        return round(moved.mean() * count)

    def _reference(self, now: float) -> np.ndarray | None:
        """Return the latest non-empty frame that is at least ``LAG`` old, or else the oldest."""
        earlier, oldest = self._earlier, (self.stretch.start if self.stretch else now) - 2 * LAG
        while earlier and (
            earlier[0].time < oldest or (len(earlier) > 1 and now - earlier[1].time >= LAG)
        ):
            earlier.popleft()
        return earlier[0].xyz if earlier else None

    def _moved(self, xyz: np.ndarray, before: np.ndarray | None) -> np.ndarray:
        if before is None:
            return np.full(len(xyz), len(xyz) < _FEWEST_DENSE)
        tree = scipy.spatial.KDTree(before)
        reach = _MOVED_BY_SIZE * np.median(np.linalg.norm(xyz - np.median(xyz, axis=0), axis=1))
        if len(before) >= _FEWEST_DENSE:
            spacing = np.median(tree.query(before[:_FEWEST_DENSE], [2])[0])
            reach = max(reach, _MOVED_BY_SPACING * spacing)
        return tree.query(xyz)[0] > reach

    def _are_reflectors(self, xyz: np.ndarray) -> np.ndarray:
        if not self._echoes or all(len(echoes) == len(xyz) > 1 for echoes in self._echoes):
            return np.zeros(len(xyz), bool)  # A constant count means markers, as echoes flicker.
        distances = scipy.spatial.distance.cdist(xyz, np.concatenate(self._echoes))
        scatter = _ECHO_SCATTER * np.linalg.norm(xyz, axis=1, keepdims=True)
        is_around = distances <= 3 * scatter
        close, around = (distances <= scatter).sum(axis=1), is_around.sum(axis=1)
        starts = np.cumsum([0, *map(len, self._echoes)])[:-1]
        frames = np.logical_or.reduceat(is_around, starts, axis=1).sum(axis=1)
        is_tight = (close >= _FEWEST_ECHOES) & (close >= _ECHO_SHARE * around)
        is_wide = (frames >= _FEWEST_WIDE_ECHOES) & (around <= _MOST_ECHOES_A_FRAME * frames)
        return is_tight | is_wide


def stretches_of_motion(
    frames: Iterable[Frame], min_motion: float, pause: float, max_seconds: float
) -> Iterator[tuple[float, float]]:
    """Yield the times at which each stretch starts and ends, cutting those that are too long."""
    detector = MotionDetector(min_motion)

    def finished() -> Iterator[tuple[float, float]]:
        stretch, detector.stretch = detector.stretch, None
        if stretch and detector.is_enough(stretch.start, stretch.end):
            yield stretch.start - LAG, stretch.end
        detector.forget_before(np.inf)

    for frame in frames:
        if detector.has_ended(frame.time, pause, max_seconds):
            yield from finished()
        detector.add(frame)
    yield from finished()
