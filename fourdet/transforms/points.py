"""Which points of a frame make it into a clip."""

import numpy as np
import scipy

from fourdet.errors import FourdetError
from fourdet.labels import IGNORE_LABEL

from .clip_data import ClipData
from .step import Step, register_step


def draw_evenly(available: int, wanted: int, rng: np.random.Generator) -> np.ndarray:
    """``[wanted]`` indices in random order, none used again before all have been used."""
    if available >= wanted:
        return rng.choice(available, wanted, replace=False)
    return np.resize(rng.permutation(available), wanted)


def _draw_at_intervals(
    available: list[int], wanted: int, rng: np.random.Generator, jitter: bool
) -> np.ndarray:
    """``[T, wanted]`` indices at equal steps from each frame's random start, in random order."""
    # Every clip comes through here, and 32-bit integers take half the time.
    fits = (max(available, default=0) + 2) * wanted < 2**31
    dtype = np.dtype(np.int32 if fits else np.int64)
    sizes = np.array(available, dtype)[:, None]
    starts = (rng.random(sizes.shape) * sizes).astype(dtype)
    # Each frame enters one shuffle at its own place, so its first points are not its neighbour's.
    rows = rng.permutation(wanted).astype(dtype)
    rows = rows + rng.integers(wanted, size=sizes.shape).astype(dtype)
    rows -= rows // wanted * wanted  # NumPy's % is several times slower.
    rows *= sizes
    rows += starts
    rows //= wanted
    if jitter:  # Each pick moves on, but never as far as the next one.
        rows += (rng.random(wanted, np.float32) * np.float32(sizes // wanted)).astype(dtype)
        rows -= (rows >= sizes) * sizes
    return rows.astype(np.intp)


def _with_nearest_for_empty(frames: list[np.ndarray]) -> list[np.ndarray]:
    """The frames, each empty one replaced by the nearest that has points. Empty if none has."""
    if all(map(len, frames)):
        return frames
    filled = np.flatnonzero([len(frame) for frame in frames])
    positions = range(len(frames) if len(filled) else 0)
    return [frames[filled[np.abs(filled - position).argmin()]] for position in positions]


@register_step
class SamplePoints(Step):
    """Draw ``num_points`` from each frame, in the random order that ball queries rely on.

    An empty frame borrows the points of the nearest frame that has some; a clip with no points
    at all lies at the origin. Replaces ``frames`` with ``points`` ``[T, N, 3]`` and, if the
    frames have further columns, ``features`` ``[T, N, F]``. Any ``point_labels`` become
    ``[T, N]``; borrowed points have none.

    Args:
        num_points: The points N of a frame. A frame with fewer repeats some.
        map_back: Keep what a metric needs to score every stored point of the first frame: their
            ``[n]`` ``stored_labels``, and each one's ``nearest_sample``.
        systematic: Take points at equal steps through the frame, from a random start, and shuffle
            them. That is several times as fast as the papers' plain random draw, and covers a depth
            image more evenly.
        jitter: With ``systematic``, take a random point from each step. Exactly equal steps can
            line up with the rows of an image or the beams of a lidar, and miss all the others.

    Example:
        >>> clip = ClipData(frames=[np.ones((90, 3)), np.ones((5, 3))], rng=np.random.default_rng())
        >>> SamplePoints(num_points=64)(clip).points.shape
        (2, 64, 3)
    """

    makes_points = True
    num_points: int

    def __init__(
        self, num_points: int, map_back: bool = False, systematic: bool = True, jitter: bool = True
    ) -> None:
        if num_points < 1:
            raise FourdetError(f'num_points must be at least 1, got {num_points}.')
        self.num_points, self.map_back = num_points, map_back
        self.systematic, self.jitter = systematic, jitter

    def apply(self, clip: ClipData) -> None:
        frames, labels = clip.frames, clip.get('point_labels')
        del clip['frames']
        sources = _with_nearest_for_empty(frames)
        rows = self._draw(list(map(len, sources)), clip.rng)
        shape = len(frames), self.num_points, frames[0].shape[1]
        if sources:
            taken = [source.take(chosen, 0) for source, chosen in zip(sources, rows, strict=True)]
            drawn = np.concatenate(taken, dtype=np.float32).reshape(shape)
        else:
            drawn = np.zeros(shape, np.float32)
        if labels is not None:
            clip.point_labels = np.full(shape[:2], IGNORE_LABEL)
            for position in np.flatnonzero(list(map(len, frames))):
                clip.point_labels[position] = labels[position][rows[position]]
        clip.points = drawn[..., :3]
        if drawn.shape[2] > 3:
            clip.features = drawn[..., 3:]
        if self.map_back and labels is not None:
            nearest = scipy.spatial.KDTree(drawn[0, :, :3]).query(frames[0][:, :3])[1]
            # VoxelSample has set these two already, if it came first.
            clip.stored_labels = clip.get('stored_labels', labels[0])
            clip.nearest_sample = nearest[clip.get('nearest_sample', slice(None))]

    def _draw(self, sizes: list[int], rng: np.random.Generator) -> np.ndarray | list[np.ndarray]:
        """``[T, N]`` rows of frames that have these numbers of points."""
        if self.systematic:
            return _draw_at_intervals(sizes, self.num_points, rng, self.jitter)
        return [draw_evenly(size, self.num_points, rng) for size in sizes]


@register_step
class CropHalf(Step):
    """Keep one side of the clip's ``center``: the upper in view 0, the lower in view 1.

    It goes between ``PastFrames(views=2)`` and ``SamplePoints``.

    Args:
        axis: 0, 1 or 2, for x, y or z.
        margin: Points this far over the border stay as context, without their labels.

    Example:
        >>> step = CropHalf(axis=2, margin=1.0)
    """

    needs_center = True

    def __init__(self, axis: int = 2, margin: float = 1.0) -> None:
        self.axis, self.margin = axis, margin

    def apply(self, clip: ClipData) -> None:
        if not {'view', 'center', 'point_labels', 'frames'} <= clip.keys():
            raise FourdetError(
                'CropHalf goes right after PastFrames(views=2), on videos with centres and '
                'point labels.'
            )
        upper, frames, labels = clip.view == 0, [], []
        for frame, label in zip(clip.frames, clip.point_labels, strict=True):
            height = frame[:, self.axis] - clip.center[self.axis]
            inside = (height >= 0) == upper
            kept = inside | (np.abs(height) < self.margin)
            frames.append(frame[kept])
            labels.append(np.where(inside, label, IGNORE_LABEL)[kept])
        clip.frames, clip.point_labels = frames, labels


@register_step
class CropAroundMedian(Step):
    """Move the median of the clip's points to the origin, and drop those that are far from it.

    A radar's stray echoes would pull a centroid away from the person, and take most anchors. This
    goes before ``SamplePoints``.

    Args:
        radius: The distance beyond which points are dropped, in the data's own unit.

    Example:
        >>> step = CropAroundMedian(radius=1.0)
    """

    centers_points = drops_far_points = True
    length_arguments = ('radius',)

    def __init__(self, radius: float) -> None:
        if not radius > 0:
            raise FourdetError(f'radius must be above 0, got {radius}.')
        self.radius = radius

    def apply(self, clip: ClipData) -> None:
        points = np.concatenate(clip.frames)
        if not len(points):
            return
        median = np.median(points[:, :3], axis=0)
        points[:, :3] -= median
        kept = np.flatnonzero(np.linalg.norm(points[:, :3], axis=1) <= self.radius)
        ends = np.searchsorted(kept, np.cumsum([len(frame) for frame in clip.frames]))
        clip.frames = np.split(points[kept], ends[:-1])
        if 'point_labels' in clip:
            labels = np.concatenate(clip.point_labels)
            clip.point_labels = np.split(labels[kept], ends[:-1])
        if 'center' in clip:
            clip.center = clip.center - median
