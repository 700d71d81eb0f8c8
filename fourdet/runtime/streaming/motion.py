"""Detects whether anything moves in a stream's frames."""

from collections import deque
from typing import NamedTuple

import numpy as np
import scipy

from .buffer import MOST_FRAMES, Frame

LAG = 0.3
"""Each frame is compared with the frame from this many seconds earlier."""
# The comparison uses at most this many points of the new frame, and of the earlier frame.
_COMPARED_POINTS, _REFERENCE_POINTS = 512, 2048
# A point has moved if the earlier frame has no point near it. "Near" is the larger of this fraction
# of the subject's size and this multiple of the spacing between points. Resampling a still surface
# shifts its points by about their spacing, which must not count as motion.
_MOVED_BY_SIZE, _MOVED_BY_SPACING = 0.12, 3.0
# A frame with fewer points is treated as a radar's, whose points themselves indicate motion.
_FEWEST_DENSE = 128

# A radar's stray points come one at a time, so sparse frames need more evidence. Consecutive frames
# must have this many moved points in total, not counting the first of each frame, or else this many
# consecutive frames must each have a moved point.
_FEWEST_MOVED, _FEWEST_IN_RUN = 8, 10
# The motion is then extended to the nearby frames that have any moved point. These are the longest
# gaps that it bridges in a clean room and in a cluttered one, and how far back it may reach, all in
# seconds.
_BREAK_IF_CLEAN, _BREAK_IF_CLUTTERED, _LONGEST_LOOK_BACK = 0.65, 0.25, 1.5
# A room is cluttered if this many frames had points but no motion, within this many seconds.
_FEWEST_CLUTTERED, _CLUTTER_SECONDS = 5, 20.0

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


class _Seen(NamedTuple):
    time: float
    xyz: np.ndarray


class MotionDetector:
    """Compares each frame with an earlier one, ignoring stray points and fixed reflectors.

    Attributes:
        since: The time at which the current motion began. If there is too little evidence of motion
            so far, this is the time that will count as its start once there is enough.
    """

    def __init__(self) -> None:
        self._earlier: deque[_Seen] = deque(maxlen=MOST_FRAMES)
        self._echoes: deque[np.ndarray] = deque(maxlen=_REMEMBERED_FRAMES)
        self._moved_in_run = self._frames_in_run = 0
        self._seen_idle: deque[float] = deque(maxlen=MOST_FRAMES)
        self._is_motion, self._last_moved, self.since = False, -np.inf, -np.inf

    def measure(self, frame: Frame, remember_since: float) -> float:
        """Add the next frame, and return the fraction of its points that have moved.

        Args:
            remember_since: Frames from before this time are not used for the comparison.
        """
        count = len(frame.points)
        shuffled = frame.points[np.random.default_rng(count).permutation(count)[:_REFERENCE_POINTS]]
        xyz = shuffled[:_COMPARED_POINTS, :3]
        moved = self._moved(xyz, self._reference(frame.time, remember_since))
        if count:
            self._earlier.append(_Seen(frame.time, shuffled[:, :3]))
        if 0 < count < _FEWEST_WITHOUT_REFLECTORS:
            moved &= ~self._are_reflectors(xyz)
            self._echoes.append(xyz)
        self._follow(frame.time, int(moved.sum()))
        if count and not (self._is_motion and moved.any()):
            self._seen_idle.append(frame.time)
        if count >= _FEWEST_DENSE:
            self.since = frame.time
        elif not (count and self._is_motion):
            return 0.0
        return float(moved.mean())

    def _follow(self, now: float, moved: int) -> None:
        seen = self._seen_idle
        is_cluttered = (
            len(seen) >= _FEWEST_CLUTTERED and now - seen[-_FEWEST_CLUTTERED] < _CLUTTER_SECONDS
        )
        longest_break = _BREAK_IF_CLUTTERED if is_cluttered else _BREAK_IF_CLEAN
        if not self._frames_in_run and now - self._last_moved > longest_break:
            self._is_motion, self.since = False, now
        self.since = max(self.since, now - _LONGEST_LOOK_BACK)
        if not moved:
            self._moved_in_run = self._frames_in_run = 0
            return
        self._last_moved = now
        self._moved_in_run += moved - 1
        self._frames_in_run += 1
        if self._moved_in_run >= _FEWEST_MOVED or self._frames_in_run >= _FEWEST_IN_RUN:
            self._is_motion = True
            while seen and seen[-1] >= self.since:
                seen.pop()

    def _reference(self, now: float, remember_since: float) -> np.ndarray | None:
        """Return the latest non-empty frame that is at least ``LAG`` old, or else the oldest."""
        earlier = self._earlier
        while earlier and (
            earlier[0].time < remember_since or (len(earlier) > 1 and now - earlier[1].time >= LAG)
        ):
            earlier.popleft()
        return earlier[0].xyz if earlier else None

    def _moved(self, xyz: np.ndarray, before: np.ndarray | None) -> np.ndarray:
        if before is None or not len(xyz):
            return np.full(len(xyz), len(xyz) < _FEWEST_DENSE)
        tree = scipy.spatial.KDTree(before)
        reach = _MOVED_BY_SIZE * np.median(np.linalg.norm(xyz - np.median(xyz, axis=0), axis=1))
        if len(before) >= _FEWEST_DENSE:
            spacing = np.median(tree.query(before[:_FEWEST_DENSE], [2])[0])
            reach = max(reach, _MOVED_BY_SPACING * spacing)
        return tree.query(xyz)[0] > reach

    def _are_reflectors(self, xyz: np.ndarray) -> np.ndarray:
        if all(len(echoes) == len(xyz) > 1 for echoes in self._echoes):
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
