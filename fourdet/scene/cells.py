"""The voxel grid, whose voxels are called cells, and operations on sets of cells.

Inside this package, points are measured from the sensor and in units of one cell's side, so that no
threshold depends on the data's unit. A cell's *support* is the number of points in it and in the
cells that touch it. A cell is *solid* if it lies on a real surface and does not just hold stray
points.
"""

from typing import NamedTuple

import numpy as np
import scipy

TOUCHING = 1.6
"""Two cells are neighbours if their centroids are closer than this."""

_KEY_BITS = 20
MAX_COORDINATE = 2 ** (_KEY_BITS - 1) - 1
"""The largest coordinate that fits in a cell's key."""

# A cell's side is the view's distance divided by this, which gives 4 cm at 2.5 m from the sensor.
_CELLS_PER_VIEW_DISTANCE = 64
# In sparse clouds, cells are enlarged until each holds about this many points.
_POINTS_PER_CELL = 4
_SAMPLED_POINTS = 256
# The distance to the sensor only indicates a cloud's scale when it is within these multiples of the
# cloud's radius, so it is clamped to them.
_MIN_DISTANCE_IN_RADII, _MAX_DISTANCE_IN_RADII = 1.5, 10
# A solid cell needs a support of this many points, and of this fraction of the median support.
_MIN_SUPPORT, _MIN_FRACTION_OF_MEDIAN_SUPPORT = 5, 0.03
# It must also hold this fraction of its own support, or it is a stray point next to a surface.
_MIN_FRACTION_OF_OWN_SUPPORT = 0.015
_HASH_BITS, _HASH_FACTOR = 20, np.uint64(0x9E3779B97F4A7C15)


class View(NamedTuple):
    """The scale of a sensor's view, from which the size of a subject is estimated.

    Attributes:
        distance: The distance from the sensor to the nearer points (the 25th percentile). A
            person's height is typically two thirds of it.
        is_outside: Whether the sensor looks at the points from outside, as a camera does, and is
            not surrounded by them, as a lidar is.
    """

    distance: float
    is_outside: bool

    @classmethod
    def of(cls, sample: np.ndarray) -> 'View':
        """Estimate the view from a random ``[n, 3]`` sample of a frame's points."""
        radius = np.median(np.linalg.norm(sample - np.median(sample, axis=0), axis=1))
        near = np.percentile(np.linalg.norm(sample, axis=1), 25)
        distance = np.clip(near, _MIN_DISTANCE_IN_RADII * radius, _MAX_DISTANCE_IN_RADII * radius)
        return cls(float(distance), bool(near > radius))


def choose_cell_size(points: np.ndarray) -> float:
    """Choose a cell size for ``[n, 3]`` points, given that the sensor is at the origin."""
    rng = np.random.default_rng(0)
    sample = points[rng.integers(len(points), size=16 * _SAMPLED_POINTS)].astype(np.float64)
    by_range = View.of(sample).distance / _CELLS_PER_VIEW_DISTANCE
    # A disc of radius r has the same area, and so as many points, as a square of side r√π.
    rank = min(2 * _POINTS_PER_CELL, len(points))
    distances, _ = quick_tree(points).query(sample[:_SAMPLED_POINTS], [rank])
    by_spacing = np.median(distances) * np.sqrt(np.pi * _POINTS_PER_CELL / rank)
    return float(max(by_range, by_spacing)) or 1.0


def quick_tree(points: np.ndarray) -> 'scipy.spatial.KDTree':
    """Make a k-d tree that is fast to build, which pays off when there are few queries."""
    return scipy.spatial.KDTree(points, leafsize=24, balanced_tree=False, compact_nodes=False)


def cell_keys(points: np.ndarray) -> np.ndarray:
    """Return the ``[n]`` int64 key of the cell that holds each of the ``[n, 3]`` points."""
    keys = np.zeros(len(points), np.int64)
    for axis in points.T:
        keys <<= _KEY_BITS
        keys += np.floor(axis).astype(np.int32)
    return keys


class Cells(NamedTuple):
    """A set of occupied cells.

    Attributes:
        keys: ``[m]`` the keys of the cells, in ascending order.
        counts: ``[m]`` the number of points in each cell.
        centroids: ``[m, 3]`` the mean of the points in each cell.
    """

    keys: np.ndarray
    counts: np.ndarray
    centroids: np.ndarray


def group_by_cell(
    keys: np.ndarray, points: np.ndarray, weights: np.ndarray | None = None
) -> tuple[Cells, np.ndarray]:
    """Group ``[n, 3]`` points by their keys. Return the cells and each point's cell index."""
    unique, places = np.unique(keys, return_inverse=True)
    counts = np.bincount(places, weights)
    sums = [np.bincount(places, x if weights is None else x * weights) for x in points.T]
    return Cells(unique, counts, np.stack(sums, axis=1) / counts[:, None]), places


class CellIndex:
    """Looks up cells by key. It tries a hash table first, and uses binary search on a miss."""

    def __init__(self, cells: Cells) -> None:
        keys, fullest_last = cells.keys, np.argsort(cells.counts)
        self._missing = len(keys)
        self._keys = np.append(keys, np.iinfo(np.int64).max)
        self._table = np.full(2**_HASH_BITS, self._missing, np.int32)
        # Where keys collide, the fullest cell is written last and keeps the slot.
        self._table[self._slots(keys[fullest_last])] = fullest_last

    def find(self, keys: np.ndarray) -> np.ndarray:
        """Return the cell index of each key. An unknown key gets m, the number of cells."""
        places = self._table.take(self._slots(keys)).astype(np.intp)
        others = np.flatnonzero(self._keys.take(places) != keys)
        found = np.searchsorted(self._keys, keys[others])
        places[others] = np.where(self._keys[found] == keys[others], found, self._missing)
        return places

    @staticmethod
    def _slots(keys: np.ndarray) -> np.ndarray:
        slots = keys.view(np.uint64) * _HASH_FACTOR
        slots >>= np.uint64(64 - _HASH_BITS)
        return slots.view(np.int64)


def neighbour_graph(centroids: np.ndarray) -> 'scipy.sparse.csr_matrix':
    """Build the ``[m, m]`` adjacency matrix of touching cells, with ones on its diagonal."""
    first, second = quick_tree(centroids).query_pairs(TOUCHING, output_type='ndarray').T
    own = np.arange(len(centroids))
    rows, columns = np.concatenate([first, second, own]), np.concatenate([second, first, own])
    ones = np.ones(len(rows), np.float32)
    return scipy.sparse.csr_matrix((ones, (rows, columns)), shape=(len(own), len(own)))


def dilate(graph: 'scipy.sparse.csr_matrix', mask: np.ndarray, steps: int = 1) -> np.ndarray:
    """Grow an ``[m]`` or ``[m, k]`` mask of cells by ``steps`` layers of neighbours."""
    for _ in range(steps):
        mask = graph @ mask.astype(np.float32) > 0
    return mask


def components(graph: 'scipy.sparse.csr_matrix', mask: np.ndarray) -> np.ndarray:
    """Number the connected components of the masked cells. Cells outside the mask get -1."""
    labels = np.full(len(mask), -1)
    if mask.any():
        within = graph[mask][:, mask]
        labels[mask] = scipy.sparse.csgraph.connected_components(within, directed=False)[1]
    return labels


def large_groups(labels: np.ndarray, fewest: float) -> np.ndarray:
    """Return the labels that at least ``fewest`` cells have, most frequent first. Ignore -1."""
    sizes = np.bincount(labels[labels >= 0])
    order = np.argsort(-sizes, kind='stable')
    return order[sizes[order] >= fewest]


def support_threshold(counts: np.ndarray, support: np.ndarray) -> float:
    """The support that a solid cell needs, given ``[m]`` point counts and supports of a frame."""
    order = np.argsort(support, axis=None)
    passed = np.cumsum(counts.ravel()[order], dtype=np.float64)
    usual = support.ravel()[order[np.searchsorted(passed, passed[-1] / 2)]]
    return max(_MIN_SUPPORT, _MIN_FRACTION_OF_MEDIAN_SUPPORT * float(usual))


def is_solid(counts: np.ndarray, support: np.ndarray, least: float) -> np.ndarray:
    """Whether each cell is solid, given its point count, its support and the support threshold."""
    return (support >= least) & (counts > _MIN_FRACTION_OF_OWN_SUPPORT * support)


def principal_axes(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the ``[3]`` extents of ``[n, 3]`` points along their principal axes, and the axes.

    The extents are in ascending order, and the axes are the rows of a ``[3, 3]`` matrix. An extent
    is the side of a uniformly filled box that has the same variance.
    """
    centred = points - points.mean(axis=0)
    variances, vectors = np.linalg.eigh(centred.T @ centred / len(points))
    return np.sqrt(12 * np.maximum(variances, 0)), vectors.T
