"""Kernels that reduce each tube to a token: the fused embedding, and the statistics of GATS."""

import numpy as np
from numpy import ndarray

from fourdet.jit import kernel, summing_kernel


@kernel
def tube_max(
    start: int,
    stop: int,
    offsets: ndarray,
    weight: ndarray,
    columns: tuple[int, ...],
    features: ndarray,
    winners: ndarray,
) -> None:
    """Fill the ``[S, C]`` maxima of each tube's projected offsets, and the winning neighbours.

    ``weight`` is transposed to ``[D, C]`` here, so that the loop over channels vectorises.
    """
    channels = weight.shape[1]
    best = np.empty(channels, np.float32)
    position = np.empty(channels, np.int32)
    offset = np.empty(len(columns), np.float32)
    for token in range(start, stop):
        best[:] = -np.inf
        position[:] = 0
        for neighbor in range(offsets.shape[1]):
            for d in range(len(columns)):
                offset[d] = offsets[token, neighbor, d]
            here = np.int32(neighbor)
            for c in range(channels):
                value = offset[0] * weight[0, c]
                for d in range(1, len(columns)):
                    value += offset[d] * weight[d, c]
                old_best = best[c]
                # A conditional assignment would compile to a masked store, which is slow on AMD
                # CPUs with AVX2.
                position[c] = max(position[c], np.int32(here * (value > old_best)))
                # A NaN becomes the maximum and stays, as in PyTorch.
                best[c] = value if (value > old_best) | (value != value) else old_best
        for c in range(channels):
            features[token, c], winners[token, c] = best[c], position[c]


@kernel
def tube_max_weight_grad(
    start: int,
    stop: int,
    grad: ndarray,
    offsets: ndarray,
    winners: ndarray,
    columns: tuple[int, ...],
    chunk_size: int,
    partial: ndarray,
) -> None:
    """Add each chunk of tokens' weight gradient to its row of the ``[chunks, C, D]`` sums."""
    for chunk in range(start, stop):
        total = partial[chunk]
        for token in range(chunk * chunk_size, min((chunk + 1) * chunk_size, len(grad))):
            for c in range(grad.shape[1]):
                winner, scale = np.uint64(winners[token, c]), grad[token, c]
                for d in range(len(columns)):
                    total[c, d] += scale * offsets[token, winner, d]


@summing_kernel
def _dot(a: ndarray, b: ndarray, count: int) -> float:
    total = np.float32(0)
    for j in range(count):
        total += a[j] * b[j]
    return total  # type: ignore[return-value]


@summing_kernel
def _largest_eigenvalue(matrix: ndarray) -> float:
    center = (matrix[0, 0] + matrix[1, 1] + matrix[2, 2]) / 3
    xx, yy, zz = matrix[0, 0] - center, matrix[1, 1] - center, matrix[2, 2] - center
    xy, xz, yz = matrix[0, 1], matrix[0, 2], matrix[1, 2]
    spread = np.sqrt((xx * xx + yy * yy + zz * zz + 2 * (xy * xy + xz * xz + yz * yz)) / 6)
    determinant = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
    cosine = min(max(determinant / (2 * max(spread, 1e-30) ** 3), -1), 1)
    return center + 2 * spread * np.cos(np.arccos(cosine) / 3)


@summing_kernel
def _invert(matrix: ndarray, inverse: ndarray) -> None:
    for a in range(3):
        for b in range(3):
            i, j, k, m = (a + 1) % 3, (a + 2) % 3, (b + 1) % 3, (b + 2) % 3
            inverse[a, b] = matrix[i, k] * matrix[j, m] - matrix[i, m] * matrix[j, k]
    inverse /= sum([matrix[0, b] * inverse[0, b] for b in range(3)])


@summing_kernel
def gaussian_moments(
    start: int,
    stop: int,
    offsets: ndarray,
    counts: ndarray,
    radius: float,
    sigmas: ndarray,
    epsilon: float,
    shapes: ndarray,
    moments: ndarray,
) -> None:
    """Fit a Gaussian to each tube, and sum the tube's offsets with the weights it gives."""
    _, window, neighbors, width = offsets.shape
    columns = np.ones((1 + width, window * neighbors), np.float32)
    centered = np.empty((3, window * neighbors), np.float32)
    likelihood, squared, weights, weighted = np.empty((4, window * neighbors), np.float32)
    covariance, inverse = np.empty((3, 3)), np.empty((3, 3))
    for token in range(start, stop):
        count = 0
        for slot in range(window):
            for k in range(counts[token, slot]):
                for d in range(width):
                    columns[1 + d, count] = offsets[token, slot, k, d]
                count += 1
        for a in range(3):
            mean = np.float32(_dot(columns[0], columns[1 + a], count) / max(count, 1))
            shapes[token, a] = mean / radius
            for j in range(count):
                centered[a, j] = columns[1 + a, j] - mean
            for b in range(a + 1):
                product = _dot(centered[a], centered[b], count) / max(count, 1) / radius**2
                covariance[a, b] = covariance[b, a] = product + epsilon * (a == b)
                shapes[token, 3 + 3 * a + b] = shapes[token, 3 + 3 * b + a] = covariance[a, b]
        _invert(covariance, inverse)
        shapes[token, 12] = np.log(_largest_eigenvalue(covariance) * _largest_eigenvalue(inverse))

        likelihood[:], squared[:] = 0, 0
        for a in range(3):
            for j in range(count):
                squared[j] += columns[1 + a, j] * columns[1 + a, j]
            for b in range(3):
                factor = np.float32(-0.5 * inverse[a, b] / radius**2)
                for j in range(count):
                    likelihood[j] += factor * centered[a, j] * centered[b, j]
        for scale in range(len(sigmas)):
            factor, top = np.float32(-0.5 / (sigmas[scale] * radius) ** 2), np.float32(-np.inf)
            for j in range(count):
                weights[j] = likelihood[j] + factor * squared[j]
                top = max(top, weights[j])
            # Clamp the exponent, because arithmetic on denormal numbers is slow.
            for j in range(count):
                weights[j] = np.exp(max(weights[j] - top, np.float32(-30)))
            total = _dot(weights, columns[0], count) if count else 1.0
            for d in range(width):
                for j in range(count):
                    weighted[j] = weights[j] * columns[1 + d, j]
                for e in range(1 + width):
                    moments[token, scale, d, e] = _dot(weighted, columns[e], count) / total
