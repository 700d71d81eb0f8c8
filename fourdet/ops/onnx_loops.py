"""The backend for ONNX export: the reference operators, with two of them as loops of ONNX.

Tracing the reference's farthest point sampling would add a dozen nodes for every anchor, and the
parallel selective scan would hold the states of all tokens at once. The reference's other loops run
over a tube's frames and neighbours, so they stay small.
"""

# ONNX Script functions are compiled to a graph, and follow their own typing rules.
# mypy: disable-error-code="arg-type, assignment, call-overload, has-type, misc, operator, type-var"

from typing import Any

import torch
from onnxscript import BOOL, FLOAT, INT64, graph, script
from onnxscript import opset18 as op

from . import library, reference

OPSET = op.version
# A registered operator is traced as a single node, which TRANSLATIONS then replaces.
farthest_point_sample = library.farthest_point_sample
selective_scan = library.selective_scan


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


@script()
def _scan_loop(
    first: FLOAT, inputs: FLOAT, steps: FLOAT, rates: FLOAT, writes: FLOAT, reads: FLOAT
) -> FLOAT:
    """Run the selective scan from the ``[B, E, N]`` first state, and return ``[S, B, E, 1]``.

    This is a ``Loop``, because OpenVINO allows no ``Scan`` within the one over the batch.
    """

    @graph()
    def advance(token: INT64, goes_on: BOOL, state: FLOAT):  # type: ignore[no-untyped-def]
        decays = op.Exp(op.Gather(steps, token, axis=1) * rates)
        added = op.Gather(inputs, token, axis=1) * op.Gather(writes, token, axis=1)
        latest = decays * state + added
        return op.Identity(goes_on), latest, op.MatMul(latest, op.Gather(reads, token, axis=1))

    length = op.Gather(op.Shape(inputs), 1)
    _last, outputs = op.Loop(length, op.Cast(1, to=BOOL.dtype), first, body=advance)
    return outputs


def _translate_scan(inputs: Any, steps: Any, rates: Any, writes: Any, reads: Any) -> Any:
    first = op.Expand(op.Constant(value_float=0.0), [inputs.shape[0], *rates.shape])
    inputs, steps, reads = (op.Unsqueeze(values, [3]) for values in (inputs, steps, reads))
    outputs = _scan_loop(first, inputs, steps, rates, op.Unsqueeze(writes, [2]), reads)
    return op.Transpose(op.Squeeze(outputs, [3]), perm=[1, 0, 2])


TRANSLATIONS: Any = {
    torch.ops.fourdet.farthest_point_sample.default: _translate_sampling,
    torch.ops.fourdet.selective_scan.default: _translate_scan,
}
"""The ``custom_translation_table`` to pass to ``torch.onnx.export``."""
