"""The subjects of a whole recording."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fourdet.errors import FourdetError
from fourdet.io import Video

from .bodies import FEWEST_MOVED
from .labelling import Dropped
from .settings import SceneSettings
from .tracker import Frames, SceneTracker


@dataclass(frozen=True)
class Subject:
    """One person, or other moving thing, through a recording.

    Attributes:
        track: Its number, from 0 in the order of appearance. Of those that appear in the same
            frame, the one with the lowest x comes first.
        box: ``[2, 3]`` the lowest and the highest xyz of its points in all frames.
        first_frame: The place of the first frame that shows it.
        last_frame: The same for the last.
        rows: For each of those frames and all between, the ascending rows of its points, or the
            places of its pixels in the flattened image. There are none while it is hidden.

    Example:
        >>> box = np.random.default_rng(0).random((4000, 3))
        >>> video = Video.from_frames([box + (0.3 * step, 0, 5) for step in range(6)], fps=10)
        >>> (subject,) = find_subjects(video).subjects
        >>> subject.last_frame, len(subject.cut(video))
        (5, 6)
    """

    track: int
    box: np.ndarray
    first_frame: int
    last_frame: int
    rows: list[np.ndarray]

    def video_rows(self, video: Video) -> np.ndarray:
        """The rows of all its points in ``video.points``."""
        frames = enumerate(self.rows, self.first_frame)
        return np.concatenate([rows + np.int64(video.rows(frame).start) for frame, rows in frames])

    def cut(self, video: Video) -> Video:
        """Its frames of the video, with only its points, their channels and their labels."""
        return video.keep_rows(self.video_rows(video)).cut(self.first_frame, self.last_frame + 1)


@dataclass(frozen=True)
class Scene:
    """What was found in a recording, and what was dropped.

    Attributes:
        subjects: By their track numbers. An empty room has none.
        dropped: For each reason, the ``[frames]`` numbers of points.
        cell_size: The voxels' edge, as given or chosen. None if no frame had points.
        labels: With ``keep_labels``, each frame's ``[n]`` tracks and :class:`Dropped` reasons.

    Example:
        >>> scene = find_subjects(np.zeros((2, 100, 3)), fps=10)
        >>> scene.subjects, scene.dropped[Dropped.INVALID].tolist()
        ([], [100, 100])
    """

    subjects: list[Subject]
    dropped: dict[Dropped, np.ndarray]
    cell_size: float | None
    labels: Sequence[np.ndarray] = ()


def find_subjects(
    frames: Frames,
    settings: SceneSettings | None = None,
    *,
    fps: float | None = None,
    timestamps: Sequence[float] | np.ndarray | None = None,
    intrinsics: Sequence[float] | None = None,
    empty_scene: Frames | None = None,
    keep_labels: bool = False,
    strict: bool = False,
) -> Scene:
    """Find the subjects of a fixed sensor's recording, which should not have been thinned.

    Args:
        frames: A :class:`~fourdet.io.Video`, or a sequence of ``[n, 3 + F]`` clouds or ``[H, W]``
            depth images. It may load them on demand: at most 24 are held at a time.
        fps, timestamps: The frame rate, or ``[frames]`` seconds. A video has its own.
        settings, intrinsics, empty_scene: As for :class:`SceneTracker`.
        keep_labels: Also give the label of each point or pixel.
        strict: If no subject is found and the room is evidently not empty, raise an error that
            says why. By default that is a warning.

    Example:
        >>> camera = (525, 525, 320, 240)
        >>> scene = find_subjects(depth_images, fps=30, intrinsics=camera)  # doctest: +SKIP
    """
    times = _times_of(frames, fps, timestamps)
    tracker = SceneTracker(settings, intrinsics, empty_scene)
    step = np.median(np.diff(times)) if len(times) > 1 else 0.0
    if empty_scene is None:
        tracker.study(frames, 1 / step if 0 < step < np.inf else 1.0)
    dropped = {reason: np.zeros(len(times), np.int64) for reason in Dropped}
    seen: dict[int, dict[int, np.ndarray]] = defaultdict(dict)
    corners: dict[int, list[np.ndarray]] = defaultdict(list)
    all_labels, moves, sizes = [], np.zeros(len(times), bool), np.zeros(len(times), np.int64)
    for place, time in enumerate(times):
        frame = frames[place]
        labels = tracker.push(frame, time).ravel()
        moves[place] = tracker.untracked >= FEWEST_MOVED or (labels >= 0).any()
        sizes[place] = len(labels)
        if keep_labels:  # Tracks are filled in below, once they have their final numbers.
            all_labels.append(np.where(labels < 0, labels, int(Dropped.BACKGROUND)))
        for reason, counts in dropped.items():
            counts[place] = np.count_nonzero(labels == int(reason))
        if len(kept := np.flatnonzero(labels >= 0).astype(np.int32)):
            xyz = tracker.points_of(frame)
            for track in np.flatnonzero(np.bincount(labels[kept])).tolist():
                rows = seen[track][place] = kept[labels[kept] == track]
                own = xyz.T.take(rows, axis=1)
                corners[track] += [own.min(axis=1), own.max(axis=1)]

    shortest = min(tracker.settings.min_seconds, len(times) * step / 2)
    subjects: list[Subject] = []
    for track in sorted(seen, key=lambda track: (min(seen[track]), corners[track][0][0])):
        rows_by_frame = seen[track]
        if len(rows_by_frame) * step < shortest:
            for place, rows in rows_by_frame.items():
                dropped[Dropped.BACKGROUND][place] += len(rows)
            continue
        first, last = min(rows_by_frame), max(rows_by_frame)
        box = np.stack([np.min(corners[track], axis=0), np.max(corners[track], axis=0)])
        every = [rows_by_frame.get(x, np.empty(0, np.int32)) for x in range(first, last + 1)]
        subjects.append(Subject(len(subjects), box.astype(np.float64), first, last, every))
    for subject in subjects if keep_labels else ():
        for place, rows in enumerate(subject.rows, subject.first_frame):
            all_labels[place][rows] = subject.track
    if not subjects and (doubt := _doubt(times, moves, shortest, dropped, sizes.sum())):
        if strict:
            raise FourdetError(doubt)
        warnings.warn(doubt, stacklevel=2)
    return Scene(subjects, dropped, tracker.cell_size, all_labels)


def _doubt(
    times: np.ndarray,
    moves: np.ndarray,
    shortest: float,
    dropped: dict[Dropped, np.ndarray],
    points: int,
) -> str | None:
    """Why a recording without subjects may not be of an empty room.

    Args:
        moves: ``[frames]`` whether something moved. It counts if that lasts ``shortest`` seconds.
        points: The number of points in all frames.
    """
    if 2 * dropped[Dropped.FLYING].sum() > points - dropped[Dropped.INVALID].sum():
        return (
            "No subject can be found, because most points lie on no surface, as a radar's do. "
            'Leave out --scene, or give frames that have not been thinned.'
        )
    edges = np.flatnonzero(np.diff(moves, prepend=False, append=False))
    for first, stop in edges.reshape(-1, 2):
        start, end = times[[first, stop - 1]] - times[0]
        if end > start and (end - start) * (stop - first) / (stop - first - 1) > shortest - 1e-6:
            return (
                f'Something moves from {start:.2f} to {end:.2f} s, but no subject was found. If it '
                'is a person, give a recording of the room alone with --empty-scene. For a small '
                "subject, lower the scene's min_cells or cell_size."
            )
    return None


def _times_of(
    frames: Frames, fps: float | None, timestamps: Sequence[float] | np.ndarray | None
) -> np.ndarray:
    if timestamps is None and fps is not None:
        if not 0 < fps < np.inf:
            raise FourdetError(f'fps must be a number above 0, got {fps!r}.')
        timestamps = np.arange(len(frames)) / fps
    if timestamps is None and isinstance(frames, Video):
        timestamps = frames.timestamps
    if timestamps is None or np.shape(timestamps) != (len(frames),):
        raise FourdetError(f'Give fps, or a timestamp for each of the {len(frames)} frames.')
    return np.asarray(timestamps, np.float64)
