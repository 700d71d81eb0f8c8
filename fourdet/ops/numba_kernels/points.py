"""Kernels that choose points: farthest point sampling, nearest neighbours and ball queries.

Do not enable ``fastmath`` here. It changes the rounding, and with it the points that are chosen.
"""

import numpy as np
from numpy import ndarray

from fourdet.jit import kernel

_SCAN_BLOCK = 64
_BUCKET_SIZE = 64
_CELL_BITS = 4
_LAST_INDEX = 2**31 - 1


@kernel
def _split_axes(points: ndarray, axes: ndarray) -> None:
    """Copy ``[N, 3+]`` points into ``[3, N]`` axes, a layout in which distance loops vectorise."""
    for i in range(len(points)):
        axes[0, i], axes[1, i], axes[2, i] = points[i, 0], points[i, 1], points[i, 2]


@kernel
def _first_equal(values: ndarray, wanted: int) -> int:
    """Find the first index of a value. A minimum vectorises, while an early exit would not."""
    first = absent = np.int32(len(values))
    for i in range(len(values)):
        first = min(first, np.int32(i) if values[i] == wanted else absent)
    return int(first)


@kernel
def farthest_point_sample(start: int, stop: int, points: ndarray, indices: ndarray) -> None:
    """Fill ``[B, M]`` indices, updating every point's distance after each sample."""
    num_points = points.shape[1]
    axes = np.empty((3, num_points), np.float32)
    xs, ys, zs = axes[0], axes[1], axes[2]
    min_distances = np.empty(num_points, np.float32)
    # Non-negative floats have the same order as their bit patterns, and only the integer maximum
    # vectorises.
    bits = min_distances.view(np.int32)
    for cloud in range(start, stop):
        _split_axes(points[cloud], axes)
        min_distances[:] = np.inf
        latest = 0
        for sample in range(indices.shape[1]):
            indices[cloud, sample] = latest
            x, y, z = xs[latest], ys[latest], zs[latest]
            for i in range(num_points):
                dx, dy, dz = xs[i] - x, ys[i] - y, zs[i] - z
                distance = dx * dx + dy * dy + dz * dz
                min_distances[i] = distance if distance < min_distances[i] else min_distances[i]
            farthest = bits[0]
            for i in range(num_points):
                farthest = max(farthest, bits[i])
            latest = _first_equal(bits, farthest)


@kernel
def _nearest(points: ndarray, x: float, y: float, z: float) -> int:
    nearest, least = 0, np.float32(np.inf)
    for i in range(len(points)):
        dx, dy, dz = points[i, 0] - x, points[i, 1] - y, points[i, 2] - z
        distance = dx * dx + dy * dy + dz * dz
        nearest = i if distance < least else nearest
        least = distance if distance < least else least
    return nearest


@kernel
def nearest_point(
    start: int, stop: int, points: ndarray, queries: ndarray, indices: ndarray
) -> None:
    """Fill ``[B, M]`` indices with the point that is nearest to each query."""
    for cloud in range(start, stop):
        candidates, query = points[cloud], queries[cloud]
        for m in range(len(query)):
            indices[cloud, m] = _nearest(candidates, query[m, 0], query[m, 1], query[m, 2])


@kernel
def nearest_points(
    start: int, stop: int, points: ndarray, queries: ndarray, indices: ndarray
) -> None:
    """Fill ``[B, M, K]`` indices with the K points nearest to each query, nearest first."""
    axes = np.empty((3, points.shape[1]), np.float32)
    xs, ys, zs = axes[0], axes[1], axes[2]
    distances = np.empty(len(xs), np.float32)
    bits = distances.view(np.int32)
    for cloud in range(start, stop):
        _split_axes(points[cloud], axes)
        for m in range(queries.shape[1]):
            x, y, z = queries[cloud, m, 0], queries[cloud, m, 1], queries[cloud, m, 2]
            for i in range(len(xs)):
                dx, dy, dz = xs[i] - x, ys[i] - y, zs[i] - z
                distances[i] = dx * dx + dy * dy + dz * dz
            for rank in range(indices.shape[2]):
                least = bits[0]
                for i in range(len(bits)):
                    least = min(least, bits[i])
                nearest = _first_equal(bits, least)
                indices[cloud, m, rank], distances[nearest] = nearest, np.inf


@kernel
def _query_cloud(
    points: ndarray,
    centers: ndarray,
    squared_radius: float,
    nearest: bool,
    indices: ndarray,
    counts: ndarray,
) -> None:
    """Query one ``[N, 3+]`` cloud, filling ``[M, K]`` indices and ``[M]`` counts."""
    wanted = indices.shape[1]
    blocks = -(-len(points) // _SCAN_BLOCK)
    axes = np.full((3, blocks * _SCAN_BLOCK), np.nan, np.float32)
    _split_axes(points, axes)
    xs, ys, zs = axes[0], axes[1], axes[2]
    inside = np.empty(_SCAN_BLOCK, np.uint8)
    eights = inside.view(np.uint64)
    hits = np.empty(wanted + _SCAN_BLOCK, np.int64)
    for m in range(len(centers)):
        x, y, z = centers[m, 0], centers[m, 1], centers[m, 2]
        found = 0
        for block in range(blocks):
            first = block * _SCAN_BLOCK
            for i in range(_SCAN_BLOCK):
                # An unsigned index avoids Numba's check for negative indices, which would stop the
                # loop from vectorising.
                at = np.uint64(first + i)
                dx, dy, dz = xs[at] - x, ys[at] - y, zs[at] - z
                inside[i] = dx * dx + dy * dy + dz * dz < squared_radius
            for eight in range(len(eights)):
                if eights[eight]:
                    for i in range(8 * eight, 8 * eight + 8):
                        hits[found] = first + i
                        found += inside[i]
            if found >= wanted:
                break
        if found == 0:
            hits[0] = _nearest(points, x, y, z) if nearest else 0
        counts[m] = min(found, wanted)
        for k in range(wanted):
            indices[m, k] = hits[k if k < found else 0]


@kernel
def ball_query(
    start: int,
    stop: int,
    points: ndarray,
    centers: ndarray,
    squared_radius: float,
    nearest: bool,
    indices: ndarray,
    counts: ndarray,
) -> None:
    """Fill ``[B, M, K]`` indices and ``[B, M]`` counts with the points near each centre."""
    for i in range(start, stop):
        _query_cloud(points[i], centers[i], squared_radius, nearest, indices[i], counts[i])


@kernel
def build_tubes(
    start: int,
    stop: int,
    points: ndarray,
    anchors: ndarray,
    frames: ndarray,
    time_offsets: ndarray,
    squared_radius: float,
    nearest: bool,
    offsets: ndarray,
    counts: ndarray,
) -> None:
    """Fill the tubes' offsets and counts. An item is one anchor frame of one clip."""
    _, num_frames, num_anchors, window, num_neighbors, _ = offsets.shape
    indices = np.empty((num_anchors, num_neighbors), np.int64)
    found = np.empty(num_anchors, np.int64)
    for item in range(start, stop):
        clip, frame = divmod(item, num_frames)
        centers, tubes = anchors[clip, frame], offsets[clip, frame]
        for slot in range(window):
            cloud = points[clip, frames[clip, frame, slot]]
            dt = time_offsets[clip, frame, slot]
            _query_cloud(cloud, centers, squared_radius, nearest, indices, found)
            for m in range(num_anchors):
                counts[clip, frame, m, slot] = found[m]
                for k in range(num_neighbors):
                    neighbor = indices[m, k]
                    for axis in range(3):
                        tubes[m, slot, k, axis] = cloud[neighbor, axis] - centers[m, axis]
                    tubes[m, slot, k, 3] = dt
                    for column in range(3, cloud.shape[1]):
                        tubes[m, slot, k, column + 1] = cloud[neighbor, column]


@kernel
def _z_order(points: ndarray) -> ndarray:
    """Sort ``[N, 3]`` points along a coarse Z-order curve, which keeps nearby points together."""
    cells, codes = 2**_CELL_BITS, np.zeros(len(points), np.int64)
    low = [points[:, axis].min() for axis in range(3)]
    size = max([points[:, axis].max() - low[axis] for axis in range(3)])
    if 0 < size < np.inf:
        for axis in range(3):
            for i in range(len(points)):
                share = (points[i, axis] - low[axis]) / size
                cell = int(share * (cells - 0.5)) if share >= 0 else 0  # A NaN goes to cell 0.
                for bit in range(_CELL_BITS):
                    codes[i] |= (cell >> bit & 1) << 3 * bit + axis
    ends, order = np.bincount(codes).cumsum(), np.empty(len(points), np.int64)
    for i in range(len(points)):
        ends[codes[i]] -= 1
        order[ends[codes[i]]] = i
    return order


@kernel
def _sample_with_buckets(points: ndarray, indices: ndarray) -> None:
    """Sample one ``[N, 3]`` cloud, filling its ``[M]`` indices."""
    order, buckets = _z_order(points), -(-len(points) // _BUCKET_SIZE)
    axes = np.empty((3, buckets * _BUCKET_SIZE), np.float32)
    low, high = (
        np.full((3, buckets), np.inf, np.float32),
        np.full((3, buckets), -np.inf, np.float32),
    )
    rank = np.empty(buckets * _BUCKET_SIZE, np.int64)
    for place in range(len(rank)):
        source, bucket = order[min(place, len(order) - 1)], place // _BUCKET_SIZE
        rank[place] = _LAST_INDEX - source
        for axis in range(3):
            value = axes[axis, place] = points[source, axis]
            low[axis, bucket] = value if value < low[axis, bucket] else low[axis, bucket]
            high[axis, bucket] = value if value > high[axis, bucket] else high[axis, bucket]
    xs, ys, zs = axes[0], axes[1], axes[2]
    min_distances, to_box = np.full(len(rank), np.inf, np.float32), np.empty(buckets, np.float32)
    bits, box_bits = min_distances.view(np.int32), to_box.view(np.int32)
    # Each bucket's key has the distance in its high bits and the reversed point index in its low
    # bits. The largest key is then the farthest point, and the lowest index wins a tie.
    keys = np.full(buckets, 2**63 - 1, np.int64)
    latest, zero = 0, np.float32(0)
    for sample in range(len(indices)):
        indices[sample] = latest
        x, y, z = points[latest, 0], points[latest, 1], points[latest, 2]
        for b in range(buckets):
            dx = max(zero, low[0, b] - x, x - high[0, b])
            dy = max(zero, low[1, b] - y, y - high[1, b])
            dz = max(zero, low[2, b] - z, z - high[2, b])
            to_box[b] = dx * dx + dy * dy + dz * dz
        for b in range(buckets):
            if box_bits[b] < keys[b] >> 32:
                key = np.int64(0)
                for i in range(_BUCKET_SIZE):
                    at = np.uint64(b * _BUCKET_SIZE + i)
                    dx, dy, dz = xs[at] - x, ys[at] - y, zs[at] - z
                    distance = dx * dx + dy * dy + dz * dz
                    min_distances[at] = (
                        distance if distance < min_distances[at] else min_distances[at]
                    )
                for i in range(_BUCKET_SIZE):
                    at = np.uint64(b * _BUCKET_SIZE + i)
                    key = max(key, np.int64(bits[at]) << 32 | rank[at])
                keys[b] = key
        farthest = keys[0]
        for b in range(buckets):
            farthest = max(farthest, keys[b])
        latest = _LAST_INDEX - int(farthest & _LAST_INDEX)


@kernel
def farthest_point_sample_bucketed(
    start: int, stop: int, points: ndarray, indices: ndarray
) -> None:
    """Like ``farthest_point_sample``, but skip the points that a new sample cannot affect.

    The points are sorted into small buckets. A bucket is skipped when its bounding box is at least
    as far from the new sample as any of its points is from the earlier samples. The result is
    exactly that of the plain kernel: rounding is monotonic, so the computed distance to a box never
    exceeds the computed distance to a point inside it.
    """
    for cloud in range(start, stop):
        _sample_with_buckets(points[cloud], indices[cloud])
