"""The backend for ONNX export: the reference operators, with sampling as an ONNX ``Loop``.

Tracing the reference's farthest point sampling would add a dozen nodes for every anchor. The
reference's other loops run over a tube's frames and neighbours, so they stay small.
"""

# ONNX Script functions are compiled to a graph, and follow their own typing rules.
# mypy: disable-error-code="arg-type, assignment, call-overload, operator, type-var"

from typing import Any

import torch
from onnxscript import FLOAT, INT64, script
from onnxscript import opset18 as op

from . import library, reference

OPSET = op.version
# A registered operator is traced as a single node, which TRANSLATIONS then replaces.
farthest_point_sample = library.farthest_point_sample


def __getattr__(name: str) -> Any:
    return getattr(reference, name)


@script()
def _sampling_loop(points: FLOAT, to_taken: FLOAT, taken: INT64, steps: INT64) -> INT64:
    """Fill ``taken``, ``[B, 1 + steps]`` zeros, using exactly the reference's arithmetic."""
    x = op.Gather(points, 0, axis=2)
    y = op.Gather(points, 1, axis=2)
    z = op.Gather(points, 2, axis=2)
    latest = op.Gather(taken, [0], axis=1)
    column = op.Identity(latest)
    for _step in range(steps):
        dx = x - op.GatherElements(x, latest, axis=1)
        dy = y - op.GatherElements(y, latest, axis=1)
        dz = z - op.GatherElements(z, latest, axis=1)
        to_latest = dx * dx + dy * dy + dz * dz
        to_taken = op.Where(to_latest < to_taken, to_latest, to_taken)
        latest = op.ArgMax(to_taken, axis=1)
        column = column + 1
        taken = op.ScatterElements(taken, column, latest, axis=1)
    return taken


def _translate_sampling(points: Any, num_samples: int) -> Any:
    clouds, count, _ = points.shape
    to_taken = op.Expand(op.Constant(value_float=torch.inf), [clouds, count])
    taken = op.Expand(op.Constant(value_int=0), [clouds, num_samples])
    return _sampling_loop(points, to_taken, taken, op.Constant(value_int=num_samples - 1))


TRANSLATIONS: Any = {torch.ops.fourdet.farthest_point_sample.default: _translate_sampling}
"""The ``custom_translation_table`` to pass to ``torch.onnx.export``."""
