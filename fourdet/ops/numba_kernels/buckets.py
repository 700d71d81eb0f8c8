"""Farthest point sampling that skips the parts of a cloud which a new sample cannot reach.

It gives the plain kernel's indices: rounding is monotonic, so the computed distance to a
bucket's box is never more than that to a point in it.
"""

import numpy as np
from numpy import ndarray

from fourdet.jit import kernel

_BUCKET = 64
_CELL_BITS = 4
_LAST_INDEX = 2**31 - 1


@kernel
def _z_order(points: ndarray) -> ndarray:
    """The ``[N]`` order along a space-filling curve, in which neighbours stay together."""
    cells, codes = 2**_CELL_BITS, np.zeros(len(points), np.int64)
    low = [points[:, axis].min() for axis in range(3)]
    size = max([points[:, axis].max() - low[axis] for axis in range(3)])
    if 0 < size < np.inf:
        for axis in range(3):
            for i in range(len(points)):
                share = (points[i, axis] - low[axis]) / size
                cell = int(share * (cells - 0.5)) if share >= 0 else 0  # A NaN has no cell.
                for bit in range(_CELL_BITS):
                    codes[i] |= (cell >> bit & 1) << 3 * bit + axis
    ends, order = np.bincount(codes).cumsum(), np.empty(len(points), np.int64)
    for i in range(len(points)):
        ends[codes[i]] -= 1
        order[ends[codes[i]]] = i
    return order


@kernel
def _sample_cloud(points: ndarray, indices: ndarray) -> None:
    order, buckets = _z_order(points), -(-len(points) // _BUCKET)
    axes = np.empty((3, buckets * _BUCKET), np.float32)
    low, high = (
        np.full((3, buckets), np.inf, np.float32),
        np.full((3, buckets), -np.inf, np.float32),
    )
    rank = np.empty(buckets * _BUCKET, np.int64)
    for place in range(len(rank)):
        source, bucket = order[min(place, len(order) - 1)], place // _BUCKET
        rank[place] = _LAST_INDEX - source
        for axis in range(3):
            value = axes[axis, place] = points[source, axis]
            low[axis, bucket] = value if value < low[axis, bucket] else low[axis, bucket]
            high[axis, bucket] = value if value > high[axis, bucket] else high[axis, bucket]
    xs, ys, zs = axes[0], axes[1], axes[2]
    to_taken, to_box = np.full(len(rank), np.inf, np.float32), np.empty(buckets, np.float32)
    bits, box_bits = to_taken.view(np.int32), to_box.view(np.int32)
    # A key holds a distance's bits above a rank, so its maximum also breaks ties by index.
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
                for i in range(_BUCKET):
                    at = np.uint64(b * _BUCKET + i)
                    dx, dy, dz = xs[at] - x, ys[at] - y, zs[at] - z
                    distance = dx * dx + dy * dy + dz * dz
                    to_taken[at] = distance if distance < to_taken[at] else to_taken[at]
                for i in range(_BUCKET):
                    at = np.uint64(b * _BUCKET + i)
                    key = max(key, np.int64(bits[at]) << 32 | rank[at])
                keys[b] = key
        farthest = keys[0]
        for b in range(buckets):
            farthest = max(farthest, keys[b])
        latest = _LAST_INDEX - int(farthest & _LAST_INDEX)


@kernel
def farthest_point_sample(start: int, stop: int, points: ndarray, indices: ndarray) -> None:
    for cloud in range(start, stop):
        _sample_cloud(points[cloud], indices[cloud])
