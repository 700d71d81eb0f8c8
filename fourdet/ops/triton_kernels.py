"""The Triton kernels. Tensors must be contiguous, and upper-case arguments are compile-time."""

import triton
import triton.language as tl


@triton.jit
def _load_xyz(rows, present):
    x = tl.load(rows, mask=present, other=0.0)
    return x, tl.load(rows + 1, mask=present, other=0.0), tl.load(rows + 2, mask=present, other=0.0)


@triton.jit
def _squared_distances(xs, ys, zs, x, y, z):
    dx, dy, dz = xs - x, ys - y, zs - z
    return dx * dx + dy * dy + dz * dz


@triton.jit
def farthest_point_sample(points, indices, N: tl.constexpr, M: tl.constexpr, BLOCK: tl.constexpr):
    """Each program samples one cloud, which it holds in registers."""
    cloud = tl.program_id(0).to(tl.int64)
    points += cloud * N * 3
    place = tl.arange(0, BLOCK)
    xs, ys, zs = _load_xyz(points + 3 * place, place < N)
    min_distances = tl.where(place < N, float('inf'), -1.0)
    latest = tl.zeros((), tl.int32)
    for sample in range(M):
        tl.store(indices + cloud * M + sample, latest)
        x, y, z = _load_xyz(points + 3 * latest, latest < N)
        distances = _squared_distances(xs, ys, zs, x, y, z)
        min_distances = tl.where(distances < min_distances, distances, min_distances)
        latest = tl.argmax(min_distances, 0).to(tl.int32)


@triton.jit
def nearest_points(
    points, queries, indices, N: tl.constexpr, M: tl.constexpr, K: tl.constexpr, BLOCK: tl.constexpr
):
    """Each program handles a block of one cloud's queries, and scans the cloud K times."""
    blocks: tl.constexpr = (M + BLOCK - 1) // BLOCK
    cloud = tl.program_id(0).to(tl.int64) // blocks
    place = tl.program_id(0) % blocks * BLOCK + tl.arange(0, BLOCK)
    xs, ys, zs = _load_xyz(queries + (cloud * M + place) * 3, place < M)
    floor, taken = tl.full((BLOCK,), -1.0, tl.float32), tl.zeros((BLOCK,), tl.int32)
    for rank in range(K):
        least, nearest = tl.full((BLOCK,), float('inf'), tl.float32), tl.zeros((BLOCK,), tl.int32)
        for i in range(N):
            x, y, z = _load_xyz(points + (cloud * N + i) * 3, cloud >= 0)
            distances = _squared_distances(xs, ys, zs, x, y, z)
            free = (distances > floor) | ((distances == floor) & (taken < i))
            nearer = free & (distances < least)
            nearest, least = tl.where(nearer, i, nearest), tl.where(nearer, distances, least)
        tl.store(indices + (cloud * M + place) * K + rank, nearest, mask=place < M)
        floor, taken = least, nearest


@triton.jit
def query_windows(
    points,
    centers,
    clouds,
    indices,
    counts,
    squared_radius,
    N: tl.constexpr,
    COLUMNS: tl.constexpr,
    M: tl.constexpr,
    W: tl.constexpr,
    K: tl.constexpr,
    NEAREST: tl.constexpr,
    BLOCK: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    """Each program runs the ball query for one centre in one of the W frames of its window."""
    ball = tl.program_id(0).to(tl.int64)
    x, y, z = _load_xyz(centers + ball // W * 3, ball >= 0)
    points += tl.load(clouds + ball // (W * M) * W + ball % W) * N * COLUMNS
    indices += ball * K
    start, found, first = tl.zeros((), tl.int32), tl.zeros((), tl.int32), tl.full((), N, tl.int32)
    nearest, least = tl.zeros((), tl.int32), tl.full((), float('inf'), tl.float32)
    while (start < N) & (found < K):
        place = start + tl.arange(0, BLOCK)
        xs, ys, zs = _load_xyz(points + place * COLUMNS, place < N)
        distances = _squared_distances(xs, ys, zs, x, y, z)
        inside = (place < N) & (distances < squared_radius)
        slots = found + tl.cumsum(inside.to(tl.int32), 0) - 1
        tl.store(indices + slots, place, mask=inside & (slots < K))
        found += tl.sum(inside.to(tl.int32), 0)
        first = tl.minimum(first, tl.min(tl.where(inside, place, N), 0))
        if NEAREST:
            distances = tl.where((place < N) & (distances < least), distances, least)
            lowest = tl.min(distances, 0)
            nearest = tl.where(lowest < least, start + tl.argmin(distances, 0), nearest)
            least = lowest
        start += BLOCK
    padding = tl.arange(0, BLOCK_K)
    filler = tl.where(found > 0, first, nearest)
    tl.store(indices + padding, filler, mask=(padding >= found) & (padding < K))
    tl.store(counts + ball, tl.minimum(found, K))


@triton.jit
def gather_offsets(
    points,
    centers,
    clouds,
    time_offsets,
    indices,
    offsets,
    total,
    N: tl.constexpr,
    COLUMNS: tl.constexpr,
    M: tl.constexpr,
    W: tl.constexpr,
    K: tl.constexpr,
    BLOCK: tl.constexpr,
):
    """Each program writes one block of the flattened ``[..., W, K, COLUMNS + 1]`` offsets."""
    place = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    present, neighbor, column = place < total, place // (COLUMNS + 1), place % (COLUMNS + 1)
    ball = neighbor // K
    slot = ball // (W * M) * W + ball % W
    row = tl.load(clouds + slot, mask=present, other=0) * N
    row += tl.load(indices + neighbor, mask=present, other=0)
    value = tl.load(points + row * COLUMNS + tl.where(column < 3, column, column - 1), mask=present)
    value -= tl.load(centers + ball // W * 3 + column, mask=present & (column < 3), other=0.0)
    dt = tl.load(time_offsets + slot, mask=present)
    tl.store(offsets + place, tl.where(column == 3, dt, value), mask=present)


@triton.jit
def tube_max(
    offsets,
    weight,
    features,
    winners,
    num_tokens,
    J: tl.constexpr,
    D: tl.constexpr,
    C: tl.constexpr,
    BLOCK_S: tl.constexpr,
    BLOCK_C: tl.constexpr,
):
    """Each program computes one tile of tokens × channels. ``weight`` is ``[D, C]``."""
    token = (tl.program_id(0).to(tl.int64) * BLOCK_S + tl.arange(0, BLOCK_S))[:, None]
    channel = (tl.program_id(1) * BLOCK_C + tl.arange(0, BLOCK_C))[None, :]
    best = tl.full((BLOCK_S, BLOCK_C), float('-inf'), tl.float32)
    winner = tl.zeros((BLOCK_S, BLOCK_C), tl.int32)
    for j in range(J):
        value = tl.zeros((BLOCK_S, BLOCK_C), tl.float32)
        for d in tl.static_range(D):
            offset = tl.load(offsets + (token * J + j) * D + d, mask=token < num_tokens, other=0.0)
            value += offset * tl.load(weight + d * C + channel, mask=channel < C, other=0.0)
        winner = tl.where(value > best, j, winner)
        # A NaN becomes the maximum and stays, as in PyTorch.
        best = tl.where((value > best) | (value != value), value, best)
    present = (token < num_tokens) & (channel < C)
    tl.store(features + token * C + channel, best, mask=present)
    tl.store(winners + token * C + channel, winner.to(tl.int16), mask=present)


@triton.jit
def tube_max_weight_grad(
    grad,
    offsets,
    winners,
    partial,
    num_tokens,
    J: tl.constexpr,
    D: tl.constexpr,
    C: tl.constexpr,
    BLOCK_S: tl.constexpr,
    BLOCK_C: tl.constexpr,
):
    """Each program writes one tile's partial sum. Avoiding atomics keeps it deterministic."""
    chunk = tl.program_id(0).to(tl.int64)
    token = (chunk * BLOCK_S + tl.arange(0, BLOCK_S))[:, None]
    channel = tl.program_id(1) * BLOCK_C + tl.arange(0, BLOCK_C)
    place, present = token * C + channel[None, :], (token < num_tokens) & (channel[None, :] < C)
    scale = tl.load(grad + place, mask=present, other=0.0)
    rows = offsets + (token * J + tl.load(winners + place, mask=present, other=0)) * D
    for d in tl.static_range(D):
        total = tl.sum(scale * tl.load(rows + d, mask=present, other=0.0), 0)
        tl.store(partial + (chunk * C + channel) * D + d, total, mask=channel < C)
