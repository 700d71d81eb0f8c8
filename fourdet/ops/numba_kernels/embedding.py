"""The fused tube embedding."""

import numpy as np
from numpy import ndarray

from fourdet.jit import kernel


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
    """``weight`` is ``[D, C]`` here, so that the channel loop vectorises."""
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
                # A plain choice would compile to a masked store, which is slow on AMD's AVX2.
                position[c] = max(position[c], np.int32(here * (value > old_best)))
                # Written so that a NaN wins and stays, as it does in PyTorch.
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
    for chunk in range(start, stop):
        total = partial[chunk]
        for token in range(chunk * chunk_size, min((chunk + 1) * chunk_size, len(grad))):
            for c in range(grad.shape[1]):
                winner, scale = np.uint64(winners[token, c]), grad[token, c]
                for d in range(len(columns)):
                    total[c, d] += scale * offsets[token, winner, d]
