"""Kernels for neighbour search along Z-order curves, and for pooling over the neighbours."""

import numpy as np

from fourdet.jit import kernel


@kernel
def candidate_keys(
    cells: np.ndarray,
    orders: np.ndarray,
    queries: np.ndarray,
    starts: np.ndarray,
    first: int,
    width: int,
    bits: int,
) -> np.ndarray:
    """Compute a sort key for every candidate neighbour of m queries.

    Args:
        cells: ``[curves, 3, N]`` grid cells of the points, sorted along each curve.
        orders: ``[curves, N]`` original index of each sorted point.
        queries: ``[m, 3]`` grid cells of a chunk of the M queries.
        starts: ``[curves, M]`` position on each curve at which a query's candidates start.
        first: The index of the chunk's first query.
        width: The number of candidates on each curve.
        bits: The number of low bits of a key that hold the point's index.

    Returns:
        ``[m, curves * width]`` keys, which sort by squared distance and then by index.
    """
    keys = np.empty((len(queries), len(cells) * width), np.int64)
    for query in range(len(queries)):
        x, y, z = queries[query, 0], queries[query, 1], queries[query, 2]
        for curve in range(len(cells)):
            start = starts[curve, first + query]
            xs, ys, zs = cells[curve, 0, start:], cells[curve, 1, start:], cells[curve, 2, start:]
            indices, row = orders[curve, start:], keys[query, curve * width :]
            for slot in range(width):
                dx, dy, dz = xs[slot] - x, ys[slot] - y, zs[slot] - z
                row[slot] = ((dx * dx + dy * dy + dz * dz) << bits) + indices[slot]
    return keys


@kernel
def first_distinct(keys: np.ndarray, bits: int, indices: np.ndarray) -> None:
    """Fill ``[M, K]`` indices from the first K distinct keys in each sorted row."""
    for query in range(len(keys)):
        found = 0
        for slot in range(keys.shape[1]):
            indices[query, found] = keys[query, slot] & ((1 << bits) - 1)
            found += slot == 0 or keys[query, slot] != keys[query, slot - 1]
            if found == indices.shape[1]:
                break


@kernel
def neighbor_argmax(
    start: int, stop: int, features: np.ndarray, neighbors: np.ndarray, winners: np.ndarray
) -> None:
    """Find the neighbour with the largest value in each channel. An item is one query."""
    points, channels = features.shape[1:]
    best, winner = np.empty(channels, np.float32), np.empty(channels, np.int32)
    for item in range(start, stop):
        cloud, query = divmod(item, neighbors.shape[1])
        for slot in range(neighbors.shape[2]):
            index = np.int32(min(max(neighbors[cloud, query, slot], 0), points - 1))
            row = features[cloud, index]
            for channel in range(channels):
                wins = (slot == 0) | (row[channel] > best[channel])
                best[channel] = row[channel] if wins else best[channel]
                winner[channel] = index if wins else winner[channel]
        for channel in range(channels):
            winners[cloud, query, channel] = winner[channel]
