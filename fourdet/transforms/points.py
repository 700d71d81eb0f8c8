"""Which points of a frame make it into a clip, and the scale of their features."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from fourdet.errors import FourdetError
from fourdet.registry import TRANSFORMS
from fourdet.structures import IGNORE_LABEL


def draw_evenly(available: int, wanted: int, rng: np.random.Generator) -> np.ndarray:
    """``[wanted]`` indices in random order, none used again before all have been used."""
    if available >= wanted:
        return rng.choice(available, wanted, replace=False)
    return np.resize(rng.permutation(available), wanted)


@TRANSFORMS.register_module()
class SamplePoints:
    """Draw ``num_points`` from each frame, in the random order that ball queries rely on.

    An empty frame borrows the points of the nearest frame that has some; a clip with no points
    at all lies at the origin. Replaces ``frames`` with ``points`` ``[T, N, 3]`` and, if the
    frames have further columns, ``features`` ``[T, N, F]``. Any ``point_labels`` become
    ``[T, N]``; borrowed points have none.

    Args:
        map_back: Keep what a metric needs to score every stored point of the first frame:
            their ``[n]`` ``stored_labels``, and each one's ``nearest_sample``.
    """

    def __init__(self, num_points: int, map_back: bool = False) -> None:
        if num_points < 1:
            raise FourdetError(f'num_points must be at least 1, got {num_points}.')
        self.num_points, self.map_back = num_points, map_back

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        frames, labels = results.pop('frames'), results.get('point_labels')
        clip = np.zeros((len(frames), self.num_points, frames[0].shape[1]), np.float32)
        if labels is not None:
            results['point_labels'] = np.full(clip.shape[:2], IGNORE_LABEL)
        filled = np.flatnonzero([len(frame) for frame in frames])
        for position, frame in enumerate(frames if len(filled) else []):
            source = frame if len(frame) else frames[filled[np.abs(filled - position).argmin()]]
            rows = draw_evenly(len(source), self.num_points, results['rng'])
            clip[position] = source.take(rows, 0)
            if labels is not None and len(frame):
                results['point_labels'][position] = labels[position][rows]
        results['points'] = clip[..., :3]
        if clip.shape[2] > 3:
            results['features'] = clip[..., 3:]
        if self.map_back and labels is not None:
            results['stored_labels'] = labels[0]
            results['nearest_sample'] = KDTree(clip[0, :, :3]).query(frames[0][:, :3])[1]
        return results


@TRANSFORMS.register_module()
class CropHalf:
    """Keep one side of the clip's ``center``: the upper in view 0, the lower in view 1.

    It goes between ``PastFrames(views=2)`` and ``SamplePoints``.

    Args:
        axis: 0, 1 or 2, for x, y or z.
        margin: Points this far over the border stay as context, without their labels.
    """

    def __init__(self, axis: int = 2, margin: float = 1.0) -> None:
        self.axis, self.margin = axis, margin

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        if not {'view', 'center', 'point_labels', 'frames'} <= results.keys():
            raise FourdetError(
                'CropHalf goes right after PastFrames(views=2), on videos with centres and '
                'point labels.'
            )
        upper, frames, labels = results['view'] == 0, [], []
        for frame, label in zip(results['frames'], results['point_labels'], strict=True):
            height = frame[:, self.axis] - results['center'][self.axis]
            inside = (height >= 0) == upper
            kept = inside | (np.abs(height) < self.margin)
            frames.append(frame[kept])
            labels.append(np.where(inside, label, IGNORE_LABEL)[kept])
        return {**results, 'frames': frames, 'point_labels': labels}


@TRANSFORMS.register_module()
class CropAroundMedian:
    """Move the median of the clip's points to the origin, and drop those beyond ``radius``.

    A radar's stray echoes would pull a centroid away from the person, and take most anchors.
    This goes before ``SamplePoints``, and ``radius`` is in the data's own lengths.
    """

    def __init__(self, radius: float) -> None:
        if not radius > 0:
            raise FourdetError(f'radius must be above 0, got {radius}.')
        self.radius = radius

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        if 'frames' not in results:
            raise FourdetError('CropAroundMedian goes between the frame sampler and SamplePoints.')
        points = np.concatenate(results['frames'])
        if not len(points):
            return results
        median = np.median(points[:, :3], axis=0)
        points[:, :3] -= median
        kept = np.flatnonzero(np.linalg.norm(points[:, :3], axis=1) <= self.radius)
        ends = np.searchsorted(kept, np.cumsum([len(frame) for frame in results['frames']]))
        results['frames'] = np.split(points[kept], ends[:-1])
        if 'point_labels' in results:
            labels = np.concatenate(results['point_labels'])
            results['point_labels'] = np.split(labels[kept], ends[:-1])
        if 'center' in results:
            results['center'] = results['center'] - median
        return results


@TRANSFORMS.register_module()
class RandomFeatureScale:
    """Multiply each channel of ``features`` by up to ``factor``, or divide it, for a whole clip."""

    def __init__(self, factor: float) -> None:
        if factor < 1:
            raise FourdetError(f'factor must be at least 1, got {factor}.')
        self.factor = factor

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        if 'features' not in results:
            raise FourdetError('RandomFeatureScale goes after SamplePoints, and needs channels.')
        exponents = results['rng'].uniform(-1, 1, results['features'].shape[-1])
        results['features'] = results['features'] * np.float32(self.factor**exponents)
        return results


@TRANSFORMS.register_module()
class NormalizeFeatures:
    """Take each of the ``[T, N, F]`` ``features`` to asinh((x - center) / scale).

    That is linear near the centre, and tames the long tails that intensities have.

    Args:
        relative: The channels, counted from 0, from which the clip's median is then subtracted.
            An intensity then hardly depends on the sensor's gain or on the distance.
        limit: Last, clamp to ± this, against a sensor's garbage values.
    """

    def __init__(
        self,
        center: Sequence[float],
        scale: Sequence[float],
        relative: Sequence[int] = (),
        limit: float | None = None,
    ) -> None:
        self.center, self.scale = np.array(center, np.float32), np.array(scale, np.float32)
        if self.center.shape != self.scale.shape or not (self.scale > 0).all():
            raise FourdetError('center and scale need one number a channel, and scales above 0.')
        if not set(relative) <= set(range(self.center.size)) or (limit is not None and limit <= 0):
            raise FourdetError(
                f'relative must list channels from 0 to {self.center.size - 1}, and limit must be '
                f'above 0, got {relative} and {limit}.'
            )
        self.relative, self.limit = relative, limit

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        channels = results['features'].shape[-1] if 'features' in results else 0
        if channels != self.center.size:
            raise FourdetError(
                f'The points have {channels} channels beside xyz, and NormalizeFeatures has '
                f"{self.center.size}. Give it a center and a scale for each of the reader's."
            )
        features = np.arcsinh((results['features'] - self.center) / self.scale)
        for channel in self.relative:
            features[..., channel] -= np.median(features[..., channel])
        results['features'] = features.clip(-self.limit, self.limit) if self.limit else features
        return results
