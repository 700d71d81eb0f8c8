"""The Z-order curves that all backends share. Their keys sort by place, and then by index."""

import torch
from torch import Tensor

_HALF_BITS, INDEX_BITS = 7, 21
PERIOD, MAX_POINTS = 2 ** (2 * _HALF_BITS), 2**INDEX_BITS
CURVES = 3
_MIN_CANDIDATES = 8


def window_size(count: int, points: int) -> int:
    """How many points along each curve are candidates for a query's ``count`` neighbours."""
    return min(max(2 * count, _MIN_CANDIDATES), points)


def shifted(cells: Tensor, curve: int | Tensor) -> Tensor:
    """``[..., 3]`` cells as a curve sees them, from 0 to below ``PERIOD``.

    A third of a cube is a third of each smaller cube too, so no two curves share a border.
    """
    return (cells + (curve + 1) * PERIOD // CURVES) & (PERIOD - 1)


def curve_codes(cells: Tensor) -> Tensor:
    """``[...]`` places on the curve of ``[..., 3]`` shifted cells, with low bits for an index."""
    # A table of each number's bits, spread to every third place, made from one for half the bits.
    bits = torch.arange(_HALF_BITS, device=cells.device)
    numbers = torch.arange(2**_HALF_BITS, device=cells.device)[:, None]
    half = ((numbers // 2**bits & 1) * 8**bits).sum(dim=1) * MAX_POINTS
    spread = (half[:, None] * 8**_HALF_BITS + half).flatten()
    x, y, z = spread.index_select(0, cells.flatten()).view(cells.shape).unbind(-1)
    return 4 * x + 2 * y + z


def curve_keys(cells: Tensor) -> Tensor:
    """``[..., N]`` codes plus indices, which all differ."""
    return curve_codes(cells) + torch.arange(cells.shape[-2], device=cells.device)
