"""Finds the brief motions that fall between a long recording's key frames.

Without them, a person who stands still in all key frames would be learned as part of the room.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import scipy

from .background import Background
from .bodies import FEWEST_MOVED
from .cells import TOUCHING, large_groups, quick_tree
from .labelling import LEAST_EVIDENCE, split_off_room

_MOST_EPISODES, _FRAMES_OF_AN_EPISODE = 12, 3
# Distances are in cells, of which a person is about 40 long. A motion may move this far between
# two looks.
_LONGEST_STEP = 12
# A motion that gets further than this is somebody walking, and not a limb.
_REACH_OF_A_LIMB = 32


class Motion(NamedTuple):
    """A cluster of cells in one frame, where the key frames saw free space.

    Attributes:
        frame: The frame's place in the recording.
        size: Its number of cells.
        centre: ``[3]`` their mean.
        touches: It touches something still: its own body, or furniture that it passes.
    """

    frame: int
    size: int
    centre: np.ndarray
    touches: bool


def frames_of_missed_motion(
    frames: Iterable[tuple[int, np.ndarray]], room: Background, fewest_looks: int
) -> list[int]:
    """The places of a few frames that show each motion that the room's key frames missed.

    Args:
        frames: Each frame's place and its ``[n, 3]`` valid points, in order.
        fewest_looks: A motion that fewer frames in a row show is the sensor's noise.
    """
    still = quick_tree(room.still_things)
    looks = (list(_motions(place, points, room, still)) for place, points in frames)
    episodes = [episode for episode in _episodes(looks) if len(episode) >= fewest_looks]
    limbs: list[list[Motion]] = []
    walks: list[list[Motion]] = []
    for episode in sorted(episodes, key=lambda episode: -_largest(episode).size):
        centres = np.array([motion.centre for motion in episode])
        if np.linalg.norm(np.ptp(centres, axis=0)) > _REACH_OF_A_LIMB:
            # In a key frame, furniture that a walker touches could be taken for their body.
            walks.append([motion for motion in episode if not motion.touches] or episode)
        elif all(_distance(_largest(episode), _largest(x)) > _LONGEST_STEP for x in limbs):
            # A limb leads to its body only in the frames that show them joined.
            limbs.append([motion for motion in episode if motion.touches] or episode)
    # The first and the last walks may be those of somebody who is there for all the rest.
    walks.sort(key=lambda episode: episode[0].frame)
    chosen = [*walks[:1], *walks[-1:], *limbs, *walks[1:-1]][:_MOST_EPISODES]
    shares = (np.arange(_FRAMES_OF_AN_EPISODE) + 0.5) / _FRAMES_OF_AN_EPISODE
    return sorted({x[int(share * len(x))].frame for x in chosen for share in shares})


def _motions(
    place: int, points: np.ndarray, room: Background, still: 'scipy.spatial.KDTree'
) -> Iterator[Motion]:
    if (loose := split_off_room(points, np.ones(len(points), bool), room)[2]) is None:
        return
    for cluster in large_groups(np.where(loose.evidence, loose.clusters, -1), FEWEST_MOVED):
        own = loose.clusters == cluster
        if loose.known[own].mean() < LEAST_EVIDENCE <= loose.evidence[own].mean():
            cells = loose.centroids[own]
            gaps, _ = still.query(cells, distance_upper_bound=2 * TOUCHING)
            yield Motion(place, len(cells), cells.mean(axis=0), bool(np.isfinite(gaps).any()))


def _episodes(looks: Iterable[list[Motion]]) -> Iterator[list[Motion]]:
    """Chains of motions that lie close together in successive frames."""
    going: list[list[Motion]] = []
    for motions in looks:
        continued = []
        for motion in motions:
            gaps = [_distance(motion, episode[-1]) for episode in going]
            is_near = min(gaps, default=np.inf) <= _LONGEST_STEP
            episode = going.pop(int(np.argmin(gaps))) if is_near else []
            episode.append(motion)
            continued.append(episode)
        yield from going
        going = continued
    yield from going


def _largest(episode: list[Motion]) -> Motion:
    return max(episode, key=lambda motion: motion.size)


def _distance(first: Motion, second: Motion) -> float:
    return float(np.linalg.norm(first.centre - second.centre))
