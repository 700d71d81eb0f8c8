"""Steps for lidar scans that are too large to process whole: voxels, tiles and height features."""

import numpy as np
import scipy

from fourdet.errors import FourdetError
from fourdet.labels import IGNORE_LABEL

from .clip_data import ClipData
from .points import draw_evenly
from .step import Step, register_step

_MOST_GROUND_CELLS = 1024


def voxel_sample(
    xyz: np.ndarray, size: float, rng: np.random.Generator | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Choose one point from each voxel that the points occupy.

    Args:
        xyz: ``[n, 3]`` points.
        size: The length of a voxel's side.
        rng: If given, the grid is shifted at random and a random point is chosen. Otherwise each
            voxel gives the point in the middle of its list.

    Returns:
        The ``[m]`` rows of the chosen points, and the ``[n]`` index of each point's voxel in that
        array.
    """
    count = len(xyz)
    if not count:
        return np.empty(0, np.int64), np.empty(0, np.int64)
    # np.sort is much faster than np.argsort, so each key packs a point's voxel and its row into one
    # integer. Voxel coordinates wrap around when they run out of bits, which for a 64-beam scan
    # happens at 32,768 voxels per side.
    row_bits = count.bit_length()
    axis_bits, keys = (63 - row_bits) // 3, np.zeros(count, np.int64)
    for axis, offset in enumerate(np.zeros(3) if rng is None else rng.random(3)):
        cubes = np.floor(xyz[:, axis] * np.float32(1 / size) + np.float32(offset))
        keys <<= axis_bits
        keys |= cubes.clip(-(2.0**40), 2.0**40).astype(np.int64) & (2**axis_bits - 1)
    keys = np.sort(keys << row_bits | np.arange(count))
    rows, cubes = keys & (2**row_bits - 1), keys >> row_bits
    starts = np.flatnonzero(np.append(True, cubes[1:] != cubes[:-1]))
    sizes = np.diff(starts, append=count)
    within = sizes // 2 if rng is None else (rng.random(len(sizes)) * sizes).astype(np.int64)
    places = np.empty(count, np.int64)
    places[rows] = np.repeat(np.arange(len(starts)), sizes)
    return rows[starts + within], places


@register_step
class VoxelSample(Step):
    """Keep one point per occupied voxel, to thin out the dense surfaces near the sensor.

    The step goes after the frame sampler and before ``SampleTile`` or ``SamplePoints``. It changes
    ``frames`` and any ``point_labels``.

    Args:
        size: The length of a voxel's side, in the data's unit.
        jitter: For training. Vary the voxel size by up to this factor, shift the grid at random,
            and keep a random point of each voxel.
        map_back: Add ``stored_labels`` and ``nearest_sample``, as in ``SamplePoints``. Each point
            is mapped to the point that was kept from its voxel.

    Example:
        >>> clip = ClipData(frames=[np.random.rand(500, 3)], rng=np.random.default_rng())
        >>> len(VoxelSample(size=0.5)(clip).frames[0])
        8
    """

    length_arguments = ('size',)

    def __init__(self, size: float, jitter: float | None = None, map_back: bool = False) -> None:
        if not size > 0 or (jitter is not None and jitter < 1):
            raise FourdetError(
                f'size must be above 0, and jitter must be at least 1, got {size} and {jitter}.'
            )
        self.size, self.jitter, self.map_back = size, jitter, map_back

    def apply(self, clip: ClipData) -> None:
        rng = clip.rng if self.jitter else None
        size = self.size * self.jitter ** clip.rng.uniform(-1, 1) if self.jitter else self.size
        sampled = [voxel_sample(frame[:, :3], size, rng) for frame in clip.frames]
        kept = [rows for rows, _ in sampled]
        clip.frames = [frame.take(rows, 0) for frame, rows in zip(clip.frames, kept, strict=True)]
        if 'point_labels' in clip:
            if self.map_back:
                clip.stored_labels, clip.nearest_sample = clip.point_labels[0], sampled[0][1]
            clip.point_labels = [x[rows] for x, rows in zip(clip.point_labels, kept, strict=True)]


def split_evenly(xyz: np.ndarray, tiles: int, tile: int) -> np.ndarray:
    """Split ``[n, 3]`` points into ``tiles`` equally full boxes, and return one box's rows."""
    rows = np.arange(len(xyz))
    while tiles > 1 and len(rows):
        axes = [xyz[:, axis][rows] for axis in range(3)]
        along, lower = max(axes, key=np.std), tiles // 2
        place = len(rows) * lower // tiles
        is_lower = along < np.partition(along, place)[place]
        if tile < lower:
            rows, tiles = rows[is_lower], lower
        else:
            rows, tiles, tile = rows[~is_lower], tiles - lower, tile - lower
    return rows


def _nearest_to_box(xyz: np.ndarray, low: np.ndarray, high: np.ndarray, count: int) -> np.ndarray:
    """The rows of the ``count`` points nearest to a box, or of all inside it if there are more."""
    if len(xyz) <= count:
        return np.arange(len(xyz))
    distances = np.zeros(len(xyz), np.float32)
    for axis in range(3):
        values = np.ascontiguousarray(xyz[:, axis])
        distances += (values - values.clip(low[axis], high[axis])) ** 2
    return np.flatnonzero(distances <= np.partition(distances, count - 1)[count - 1])


@register_step
class SampleTile(Step):
    """Take a part of the scan at full density, where ``SamplePoints`` would thin out all of it.

    For training, a tile consists of the points nearest to a random point. For testing, the first
    frame is split into boxes with equal numbers of points, one for each view of
    ``PastFrames(views=...)``. A view's tile is its box, filled up with the surrounding points as
    context. Together, the views label every point exactly once.

    Like ``SamplePoints``, the step replaces ``frames`` with ``points`` and any ``features``. If the
    clip has no ``center``, it adds one at the origin.

    Args:
        num_points: The number of points N per frame. A box with more is subsampled, and each point
            that is left out gets the prediction of its nearest sampled point.
        at_random: Take a random tile, for training.
        by_class: The fraction of random tiles that are centred on a point of a uniformly drawn
            class, so that rare classes are seen more often.
        map_back: Add ``stored_labels`` and ``nearest_sample``, as in ``SamplePoints``, for the
            points in this view's box.

    Example:
        >>> steps = [PastFrames(num_frames=3, views=4), VoxelSample(0.1), SampleTile(16384)]
    """

    makes_points = takes_tile = True
    num_points: int

    def __init__(
        self,
        num_points: int,
        at_random: bool = False,
        by_class: float = 0.0,
        map_back: bool = False,
    ) -> None:
        if num_points < 1 or not 0 <= by_class <= 1:
            raise FourdetError(
                f'num_points must be at least 1, and by_class from 0 to 1, got {num_points} and '
                f'{by_class}.'
            )
        self.num_points, self.at_random = num_points, at_random
        self.by_class, self.map_back = by_class, map_back

    def apply(self, clip: ClipData) -> None:
        frames, labels, rng = clip.frames, clip.get('point_labels'), clip.rng
        first = frames[0][:, :3]
        if self.at_random:
            own = self._draw_center_point(len(first), None if labels is None else labels[0], rng)
        else:
            own = split_evenly(first, clip.get('views', 1), clip.get('view', 0))
        inside = [first[:, axis][own] if len(own) else np.zeros(1) for axis in range(3)]
        low, high = np.array([(x.min(), x.max()) for x in inside], np.float32).T

        tile = np.zeros((len(frames), self.num_points, frames[0].shape[1]), np.float32)
        tile_labels, drawn = np.full(tile.shape[:2], IGNORE_LABEL), np.empty(0, np.int64)
        for position, frame in enumerate(frames):
            if not len(frame):  # An empty frame repeats the clip's previous frame.
                tile[position] = tile[max(position - 1, 0)]
                continue
            near = _nearest_to_box(frame[:, :3], low, high, self.num_points)
            rows = near[draw_evenly(len(near), self.num_points, rng)]
            tile[position], drawn = frame.take(rows, 0), drawn if position else rows
            if labels is not None:
                tile_labels[position] = labels[position][rows]

        del clip['frames']
        clip.points = tile[..., :3]
        if tile.shape[2] > 3:
            clip.features = tile[..., 3:]
        if 'center' not in clip:  # Without poses, the sensor is at the origin.
            clip.center = np.zeros(3)
        if labels is not None:
            clip.point_labels = tile_labels
            if self.map_back:
                self._map_back(clip, first, labels[0], own, drawn)

    def _draw_center_point(
        self, count: int, labels: np.ndarray | None, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw the ``[1]`` row of a tile's centre point. An empty frame gives an empty array."""
        candidates = np.arange(count)
        if labels is not None and rng.random() < self.by_class:
            classes = np.flatnonzero(np.bincount(labels[labels != IGNORE_LABEL]))
            if len(classes):
                candidates = np.flatnonzero(labels == rng.choice(classes))
        return rng.choice(candidates, min(count, 1))

    @staticmethod
    def _map_back(
        clip: ClipData, xyz: np.ndarray, labels: np.ndarray, own: np.ndarray, drawn: np.ndarray
    ) -> None:
        """Map each original point in this view's box to its nearest sampled point.

        Args:
            clip: Receives ``stored_labels`` and ``nearest_sample``.
            xyz: ``[n, 3]`` the first frame's points.
            labels: ``[n]`` their labels.
            own: The rows of the points in the box.
            drawn: The rows of the points that were sampled.
        """
        samples = np.full(len(xyz), -1)
        samples[drawn] = np.arange(len(drawn))
        if len(lost := own[samples[own] < 0]):
            tree = scipy.spatial.KDTree(xyz[drawn], balanced_tree=False)
            samples[lost] = tree.query(xyz[lost])[1]
        is_own = np.zeros(len(xyz), bool)
        is_own[own] = True
        rows = clip.get('nearest_sample', np.arange(len(xyz)))  # VoxelSample may have set this.
        scored = np.flatnonzero(is_own[rows])
        clip.stored_labels = clip.get('stored_labels', labels)[scored]
        clip.nearest_sample = samples[rows[scored]]


@register_step
class AddScanFeatures(Step):
    """Add the channels ``height``, ``range`` and ``above_ground`` to a lidar scan.

    Height and horizontal range are measured from the sensor's position in the first frame. The
    ground is taken to be the lowest point nearby. All three values are compressed logarithmically.

    The step goes after the augmentations, ``NormalizePoints`` and ``NormalizeFeatures``, and
    expects coordinates in roughly metres. It extends ``features`` and ``channels``.

    Args:
        up_axis: The vertical axis: 0, 1 or 2 for x, y or z.
        ground_cell: The cell size of a horizontal grid. The ground under a point is the lowest
            point in the 3 × 3 cells around it.

    Example:
        >>> step = AddScanFeatures(up_axis=2)
    """

    added_channels = ('height', 'range', 'above_ground')

    def __init__(self, up_axis: int = 2, ground_cell: float = 1.0) -> None:
        if up_axis not in (0, 1, 2) or not ground_cell > 0:
            raise FourdetError(
                f'up_axis must be 0, 1 or 2, and ground_cell above 0, got {up_axis}, {ground_cell}.'
            )
        self.up_axis, self.ground_cell = up_axis, ground_cell

    def apply(self, clip: ClipData) -> None:
        sensor = np.asarray(clip.get('center', np.zeros(3)), np.float32)
        axes = [(self.up_axis + turn) % 3 for turn in (1, 2, 0)]
        x, y, height = (clip.points[..., axis] - sensor[axis] for axis in axes)
        above = height - self._ground(x, y, height)
        added = [np.arcsinh(height), np.log(x * x + y * y + 1) / 2 - 2.5, np.arcsinh(5 * above) - 1]
        given = list(np.moveaxis(clip.features, -1, 0)) if 'features' in clip else []
        clip.features = np.stack([*given, *added], axis=-1)
        clip.channels = (*clip.get('channels', ()), *self.added_channels)

    def _ground(self, x: np.ndarray, y: np.ndarray, height: np.ndarray) -> np.ndarray:
        """Estimate the ``[T, N]`` height of the ground under each point."""
        rows, columns = (
            ((v - v.min()) / np.float32(self.ground_cell)).astype(np.int64) % _MOST_GROUND_CELLS
            for v in (x, y)
        )
        lowest = np.full((rows.max() + 1, columns.max() + 1), np.inf, np.float32)
        cells = rows * lowest.shape[1] + columns
        np.minimum.at(lowest.ravel(), cells.ravel(), height.ravel())
        return scipy.ndimage.minimum_filter(lowest, 3).ravel()[cells]
