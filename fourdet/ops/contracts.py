"""Checks the dtypes and shapes of the operators' arguments, because kernels check no bounds.

The values in index tensors are not checked here, since reading them would force a GPU to
synchronise. The backends clamp them instead.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

MAX_NEIGHBORS = torch.iinfo(torch.int16).max
# The kernels index into a cloud with 32-bit integers.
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
    'length': (1, _ANY_SIZE[1]),
}
_FLOAT, _INDEX = torch.float32, torch.int64
_CLOUD, _CENTERS = (_FLOAT, 'batch points xyz'), (_FLOAT, 'batch centers xyz')
_CELLS = _INDEX, 'batch points xyz'
_TUBES = _FLOAT, 'tokens neighbors columns'
_SEQUENCES, _STATE_WEIGHTS = (_FLOAT, 'batch length channels'), (_FLOAT, 'batch length states')
_SCAN = _SEQUENCES, _SEQUENCES, (_FLOAT, 'channels states'), _STATE_WEIGHTS, _STATE_WEIGHTS

# One entry for each argument of an operator: the dtype and axis names of a tensor, the axis name
# that limits an integer, or None if any value is safe. Axes with the same name must have the same
# size.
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
    'selective_scan': _SCAN,
    'selective_scan_grad': (_SEQUENCES, *_SCAN),
}


def guarded(name: str, kernel: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a kernel so that it raises ``ValueError`` for arguments that it cannot handle safely.

    Args:
        name: The name of the operator that the kernel implements.
        kernel: The function to wrap.
    """
    contract = _ARGUMENTS[name]

    def run(*arguments: Any) -> Any:
        sizes: dict[str, int] = {}
        for place, (wanted, value) in enumerate(zip(contract, arguments, strict=True), 1):
            if wanted and (problem := _describe_problem(wanted, value, sizes, arguments[0].device)):
                raise ValueError(f'Argument {place} of {name} {problem}.')
        if sizes.get('points', 0) * sizes.get('xyz_and_more', 3) > _ANY_SIZE[1]:
            raise ValueError(f'A point cloud passed to {name} must hold fewer than 2**31 values.')
        return kernel(*arguments)

    return run


def _describe_problem(
    wanted: Any, value: Any, sizes: dict[str, int], device: torch.device
) -> str | None:
    """Say what is wrong with one argument, or return None if it is fine.

    ``sizes`` records the size of each named axis, so that later arguments can be compared with it.
    """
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
            return f'must have a size from {least} to {most} for {axis!r}, got {size}'
        if sizes.setdefault(axis, size) != size:
            return f'must match the other arguments in {axis!r}: expected {sizes[axis]}, got {size}'
    return None
