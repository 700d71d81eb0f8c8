"""The arithmetic of the Z-order curves, which all backends share.

A point's key is an int64 with its position on the curve in the high bits and its index in the low
bits. Sorting the keys sorts the points along the curve, and breaks ties by index.
"""

import torch
from torch import Tensor

_HALF_BITS, INDEX_BITS = 7, 21
PERIOD, MAX_POINTS = 2 ** (2 * _HALF_BITS), 2**INDEX_BITS
CURVES = 3
_MIN_CANDIDATES = 8


def window_size(count: int, points: int) -> int:
    """Return how many points of each curve are candidates in a search for ``count`` neighbours."""
    return min(max(2 * count, _MIN_CANDIDATES), points)


def shifted(cells: Tensor, curve: int | Tensor) -> Tensor:
    """Shift ``[..., 3]`` grid cells for one of the curves, and wrap them into ``[0, PERIOD)``.

    The curves are a third of a period apart. A third is never a multiple of a cube's size, which is
    a power of two, so the cubes of different curves do not share borders.
    """
    return (cells + (curve + 1) * PERIOD // CURVES) & (PERIOD - 1)


def curve_codes(cells: Tensor) -> Tensor:
    """Return the position on the curve of ``[..., 3]`` shifted cells, with the index bits zero."""
    # Build a lookup table that spreads a coordinate's bits to every third position. It is assembled
    # from a smaller table for half of the bits.
    bits = torch.arange(_HALF_BITS, device=cells.device)
    numbers = torch.arange(2**_HALF_BITS, device=cells.device)[:, None]
    half = ((numbers // 2**bits & 1) * 8**bits).sum(dim=1) * MAX_POINTS
    spread = (half[:, None] * 8**_HALF_BITS + half).flatten()
    x, y, z = spread.index_select(0, cells.flatten()).view(cells.shape).unbind(-1)
    return 4 * x + 2 * y + z


def curve_keys(cells: Tensor) -> Tensor:
    """Return the distinct ``[..., N]`` sort keys of ``[..., N, 3]`` shifted cells."""
    return curve_codes(cells) + torch.arange(cells.shape[-2], device=cells.device)
