"""Fingerprints that recognise a recording, or a part of it, under any name and in any format.

Each fingerprint describes the change from one frame to the next. Fixed random waves are averaged
over the points of both frames, and each bit says whether one wave's average rose or fell. Sensor
noise makes the bits differ between two takes of one motion, while rounding rarely flips any. The
points are centred and scaled first, so their unit and origin do not matter.

Checkpoints store these numbers, so a change to the method must keep the old one readable.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

import numpy as np

BITS = 48
# Larger frames are subsampled by row, so only their fingerprints depend on the order of points.
_MAX_POINTS = 128
# A pair of frames with fewer points could match another recording by chance, for example when both
# show the same static radar reflectors.
_MIN_POINTS = 6
_PAIRS_AT_ONCE = 32
# RandomState gives the same numbers in every version of NumPy, which default_rng does not promise.
_WAVES = np.random.RandomState(0).normal(0, 4, (3, BITS)).astype(np.float32)
_PHASES = np.arange(BITS, dtype=np.float32)


def fingerprints(video: Any, most: int | None = None) -> set[int]:
    """Return a video's fingerprints: one for each pair of consecutive frames that differ.

    A video with fewer than two such pairs gets a single fingerprint, which is a hash of its exact
    points.

    Args:
        video: A sequence of ``[n, 3 + F]`` frames.
        most: If given, use only about this many pairs, spread evenly over the video.
    """
    starts = np.arange(len(video) - 1)
    if most is not None and most < len(starts):
        found = _fingerprint_pairs(video, np.linspace(0, starts[-1], most).round().astype(int))
        if len(found) > 1:
            return found
    if len(found := _fingerprint_pairs(video, starts)) > 1:
        return found
    digest, size = hashlib.sha256(), 0
    for frame in range(len(video)):
        digest.update(np.asarray(video[frame][:, :3], '<f4').tobytes())
        size += len(video[frame])
    return {int.from_bytes(digest.digest()[: BITS // 8], 'little')} if size else set()


def overlap(own: Set[int], known: Set[int]) -> bool:
    """Whether a video with the fingerprints ``own`` shares frames with the ``known`` ones."""
    return bool(own) and len(own & known) >= min(2, len(own))


def copies(videos: Mapping[str, Set[int]]) -> Iterator[tuple[str, str]]:
    """Yield the names of each pair of videos that share frames, with the earlier video first."""
    owners: dict[int, list[str]] = defaultdict(list)
    for name, own in videos.items():
        shared = Counter(other for number in own for other in owners[number])
        yield from ((other, name) for other, count in shared.items() if count >= min(2, len(own)))
        for number in own:
            owners[number].append(name)


def _fingerprint_pairs(video: Any, starts: np.ndarray) -> set[int]:
    found: set[int] = set()
    for first in range(0, len(starts), _PAIRS_AT_ONCE):
        some = starts[first : first + _PAIRS_AT_ONCE].tolist()
        found.update(_hash_pairs(*_padded(video, some)))
    return found


def _padded(video: Any, starts: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Stack pairs of frames into ``[pairs, 2, n, 3]`` points, with ``[pairs, 2]`` true sizes."""
    frames = {}
    for number in {*starts, *(start + 1 for start in starts)}:
        frame = video[number]
        frames[number] = frame[:: len(frame) // (_MAX_POINTS + 1) + 1, :3]
    sizes = np.array([[len(frames[start]), len(frames[start + 1])] for start in starts])
    points = np.zeros((*sizes.shape, sizes.max(), 3), np.float32)
    for pair, start in enumerate(starts):
        for side in (0, 1):
            points[pair, side, : sizes[pair, side]] = frames[start + side]
    return points, sizes


def _hash_pairs(points: np.ndarray, sizes: np.ndarray) -> Iterable[int]:
    usable = (sizes.min(axis=1) > 0) & (sizes.sum(axis=1) >= _MIN_POINTS)
    points, sizes = points[usable], sizes[usable, :, None]
    # [pairs, 2, 1, n] weights that sum to 1 over each frame's points, and are 0 for the padding.
    weights = ((np.arange(points.shape[2]) < sizes) / sizes)[:, :, None]
    centred = points - (weights @ points).mean(axis=1, keepdims=True)
    spread = np.sqrt((weights @ centred**2).mean(axis=(1, 3), keepdims=True))
    scaled = (centred / np.maximum(spread, 1e-30)).astype(np.float32)
    means = (weights.astype(np.float32) @ np.cos(scaled @ _WAVES + _PHASES))[:, :, 0]
    change = means[:, 1] - means[:, 0]
    changed = np.abs(change).max(axis=1) > 1e-4
    return ((change[changed] > 0) @ (1 << np.arange(BITS, dtype=np.int64))).tolist()
