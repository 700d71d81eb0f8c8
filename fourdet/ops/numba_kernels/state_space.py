"""Kernels for the selective scan.

An item of work is one sequence and one tile of its channels, whose states fit in the CPU's cache.
The innermost loops run over the channels of a tile, so that they vectorise.
"""

import math

import numpy as np
from numpy import ndarray

from fourdet.jit import summing_kernel

TILE = 128
_LOG2_E = np.float32(1 / math.log(2))
# The Taylor series of 2**x, which is accurate to float32's precision for x from -0.5 to 0.5.
_C0, _C1, _C2, _C3, _C4, _C5, _C6 = (
    np.float32(math.log(2) ** power / math.factorial(power)) for power in range(7)
)
# Smaller gradients become zero, because arithmetic on denormal numbers is slow.
_NEGLIGIBLE = np.float32(1e-30)


@summing_kernel
def _exp(x: np.float32) -> np.float32:
    """Compute the exponential in a way that vectorises, which the C library's does not."""
    x = x * _LOG2_E
    x = np.float32(-127) if x < np.float32(-127) else x
    x = np.float32(128) if x > np.float32(128) else x
    whole = np.floor(x + np.float32(0.5))
    rest = x - whole
    # Writing the exponent's bits gives 2**whole, which is 0 and infinity at the two limits.
    power = np.int32((whole + np.float32(127)) * np.float32(2**23)).view(np.float32)
    series = _C3 + rest * (_C4 + rest * (_C5 + rest * _C6))
    return power * (_C0 + rest * (_C1 + rest * (_C2 + rest * series)))


@summing_kernel
def selective_scan(
    start: int,
    stop: int,
    inputs: ndarray,
    steps: ndarray,
    rates: ndarray,
    writes: ndarray,
    reads: ndarray,
    outputs: ndarray,
) -> None:
    """Add the result to the ``[B, S, E]`` outputs. ``rates`` is transposed to ``[N, E]`` here."""
    _, length, channels = inputs.shape
    tiles = (channels + TILE - 1) // TILE
    states = np.empty((len(rates), TILE), np.float32)
    for item in range(start, stop):
        row, first = item // tiles, np.uint64(item % tiles * TILE)
        width = np.uint64(min(TILE, channels - item % tiles * TILE))
        states[:] = 0
        for i in range(length):
            for n in range(len(rates)):
                write, read = writes[row, i, n], reads[row, i, n]
                for k in range(width):
                    e = first + k
                    decay = _exp(steps[row, i, e] * rates[n, e])
                    state = decay * states[n, k] + inputs[row, i, e] * write
                    states[n, k] = state
                    outputs[row, i, e] += state * read


@summing_kernel
def selective_scan_grad(
    start: int,
    stop: int,
    grad: ndarray,
    inputs: ndarray,
    steps: ndarray,
    rates: ndarray,
    writes: ndarray,
    reads: ndarray,
    inputs_grad: ndarray,
    steps_grad: ndarray,
    rates_grad: ndarray,
    writes_grad: ndarray,
    reads_grad: ndarray,
) -> None:
    """Add the gradients to arrays of zeros. ``rates`` is transposed to ``[N, E]`` here.

    So that no two items write to the same place, ``rates_grad`` is ``[B, N, E]``, and
    ``writes_grad`` and ``reads_grad`` are ``[B, tiles, S, N]``. The caller sums the extra axis.
    """
    _, length, channels = inputs.shape
    tiles = (channels + TILE - 1) // TILE
    size = len(rates), min(TILE, channels)
    states, decays = np.empty((length, *size), np.float32), np.empty((length, *size), np.float32)
    carried = np.empty(size, np.float32)
    for item in range(start, stop):
        row, tile = item // tiles, item % tiles
        first, width = np.uint64(tile * TILE), np.uint64(min(TILE, channels - tile * TILE))
        carried[:] = 0
        for i in range(length):
            for n in range(len(rates)):
                write, read_grad = writes[row, i, n], np.float32(0)
                for k in range(width):
                    e = first + k
                    decay = _exp(steps[row, i, e] * rates[n, e])
                    decayed = decay * carried[n, k]
                    state = decayed + inputs[row, i, e] * write
                    # The backward pass needs each state as it was before the input was added.
                    decays[i, n, k], states[i, n, k], carried[n, k] = decay, decayed, state
                    read_grad += grad[row, i, e] * state
                reads_grad[row, tile, i, n] = read_grad
        carried[:] = 0
        for i in range(length - 1, -1, -1):
            for n in range(len(rates)):
                write, read, write_grad = writes[row, i, n], reads[row, i, n], np.float32(0)
                for k in range(width):
                    e = first + k
                    state_grad = carried[n, k] + grad[row, i, e] * read
                    carried[n, k] = state_grad
                    inputs_grad[row, i, e] += state_grad * write
                    write_grad += state_grad * inputs[row, i, e]
                for k in range(width):
                    e = first + k
                    exponent_grad = carried[n, k] * states[i, n, k]
                    earlier = carried[n, k] * decays[i, n, k]
                    carried[n, k] = np.float32(0) if abs(earlier) < _NEGLIGIBLE else earlier
                    steps_grad[row, i, e] += exponent_grad * rates[n, e]
                    rates_grad[row, n, e] += exponent_grad * steps[row, i, e]
                writes_grad[row, tile, i, n] = write_grad
