"""What each registered operator demands of its arguments, since no kernel checks a bound.

Arguments that hold indices are clamped by the backends: reading them would wait for a GPU.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

MAX_NEIGHBORS = torch.iinfo(torch.int16).max
# Kernels count a cloud's numbers in 32 bits.
_MAX_POINTS = 2**28
_ANY_SIZE = 0, 2**31 - 1
_AXIS_LIMITS = {
    'points': (1, _MAX_POINTS),
    'frames': (1, _ANY_SIZE[1]),
    'window': (1, _ANY_SIZE[1]),
    'count': (1, _MAX_POINTS),
    'neighbors': (1, MAX_NEIGHBORS),
    'xyz': (3, 3),
    'xyz_and_more': (3, 2**16),
    'columns': (1, 2**16),
}
_FLOAT, _INDEX = torch.float32, torch.int64
_CLOUD, _CENTERS = (_FLOAT, 'batch points xyz'), (_FLOAT, 'batch centers xyz')
_CELLS = _INDEX, 'batch points xyz'
_TUBES = _FLOAT, 'tokens neighbors columns'

# For each argument: a tensor's dtype and axes, a number's name, or None if any value is safe.
_ARGUMENTS: dict[str, tuple[Any, ...]] = {
    'farthest_point_sample': (_CLOUD, 'count'),
    'nearest_point': (_CLOUD, _CENTERS),
    'nearest_points': (_CLOUD, _CENTERS, 'count'),
    'ball_query': (_CLOUD, _CENTERS, None, 'count', None),
    'build_tubes': (
        (_FLOAT, 'batch frames points xyz_and_more'),
        (_FLOAT, 'batch anchor_frames centers xyz'),
        (_INDEX, 'batch anchor_frames window'),
        (_FLOAT, 'batch anchor_frames window'),
        None,
        'count',
        None,
    ),
    'curve_order': (_CELLS, None),
    'curve_neighbors': (_CELLS, (_INDEX, 'batch centers xyz'), 'count'),
    'neighbor_argmax': ((_FLOAT, 'batch points channels'), (_INDEX, 'batch centers count')),
    'tube_max': (_TUBES, (_FLOAT, 'channels columns')),
    'tube_max_weight_grad': ((_FLOAT, 'tokens channels'), _TUBES, (torch.int16, 'tokens channels')),
    'gaussian_moments': (
        (_FLOAT, 'tokens window count xyz_and_more'),
        (_INDEX, 'tokens window'),
        None,
        None,
        None,
    ),
}


def guarded(name: str, kernel: Callable[..., Any]) -> Callable[..., Any]:
    """The operator's ``kernel``, which now raises ``ValueError`` at arguments it cannot serve."""
    contract = _ARGUMENTS[name]

    def run(*arguments: Any) -> Any:
        sizes: dict[str, int] = {}
        for place, (wanted, value) in enumerate(zip(contract, arguments, strict=True), 1):
            if wanted and (problem := _describe_problem(wanted, value, sizes, arguments[0].device)):
                raise ValueError(f'argument {place} of {name} {problem}')
        if sizes.get('points', 0) * sizes.get('xyz_and_more', 3) > _ANY_SIZE[1]:
            raise ValueError(f'a cloud for {name} must hold under 2**31 numbers')
        return kernel(*arguments)

    return run


def _describe_problem(
    wanted: Any, value: Any, sizes: dict[str, int], device: torch.device
) -> str | None:
    """What is wrong with one argument. ``sizes`` gathers the axes that arguments share."""
    axes, shape = [wanted], [value]
    if isinstance(value, Tensor):
        dtype, axes, shape = wanted[0], wanted[1].split(), list(value.shape)
        if value.dtype != dtype or value.device != device or len(shape) != len(axes):
            return (
                f'must be {dtype} [{", ".join(axes)}] on {device}, '
                f'got {value.dtype} {shape} on {value.device}'
            )
    for axis, size in zip(axes, shape, strict=True):
        least, most = _AXIS_LIMITS.get(axis, _ANY_SIZE)
        if not least <= size <= most:
            return f'must have {least} to {most} as its {axis}, got {size}'
        if sizes.setdefault(axis, size) != size:
            return f'must have {sizes[axis]} as its {axis}, like the others, got {size}'
    return None
