"""A checkpoint as an ONNX file that needs neither PyTorch nor fourdet."""

import contextlib
import copy
import dataclasses
import io
import json
import logging
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fourdet import __version__
from fourdet.checkpoint import atomic_path, check_stored_config, read_checkpoint
from fourdet.errors import FourdetError
from fourdet.io import RecordingReader
from fourdet.io.limits import check_limit
from fourdet.io.sources import reading
from fourdet.models import ClipModel, SupervisedModel
from fourdet.ops import use_reference

from .clips import stored_reader
from .load import init_model

_OPSET = 18
_TOLERANCE = 1e-3
_STEPS = {
    'SpreadFrames': 'Take {num_frames} frames, evenly spaced over the whole action.',
    'WindowFrames': 'Take {num_frames} frames in a row, at a stride of {stride}.',
    'PastFrames': 'Take the frame to label, then those before it: {num_frames}, newest first.',
    'SamplePoints': (
        'Draw {num_points} points from each frame, in random order. Repeat them if there are too '
        "few; an empty frame borrows the nearest frame's."
    ),
    'NormalizeFeatures': 'Replace the features by asinh((features - {center}) / {scale}).',
    'PackClip': 'Timestamps are seconds from the first frame. All inputs are float32.',
}


class _FixedNorm(nn.Module):
    """A trained ``BatchNorm1d``, which torch 2.6 cannot export, on ``[n, C]`` or ``[n, C, L]``."""

    def __init__(self, norm: Any) -> None:
        super().__init__()
        scale = norm.weight / (norm.running_var + norm.eps).sqrt()
        self.scale, self.shift = map(nn.Parameter, (scale, norm.bias - scale * norm.running_mean))

    def forward(self, x: Tensor) -> Tensor:
        shape = (-1, *[1] * (x.ndim - 2))
        return x * self.scale.view(shape) + self.shift.view(shape)


class _Graph(nn.Module):
    """The model with its inputs in a fixed order."""

    def __init__(self, model: ClipModel) -> None:
        super().__init__()
        self.model = copy.deepcopy(model)
        for name, part in model.named_modules():
            if type(part) is nn.BatchNorm1d and part.affine and part.track_running_stats:
                self.model.set_submodule(name, _FixedNorm(part))

    def forward(self, points: Tensor, timestamps: Tensor, features: Tensor | None = None) -> Tensor:
        return self.model(points, timestamps, features)


def export_onnx(
    checkpoint: str | Path,
    out: str | Path,
    num_frames: int | None = None,
    num_points: int | None = None,
    batch_size: int | None = None,
    imports: Sequence[str] = (),
) -> float:
    """Write the model, farthest point sampling and tubes included.

    Its inputs are ``points`` ``[B, T, N, 3]``, ``timestamps`` ``[B, T]`` and any ``features``
    ``[B, T, N, F]``. Its output is ``logits``, or ``embedding`` for a pre-trained model.

    Args:
        num_frames, num_points: T and N. By default those of the checkpoint's test pipeline.
        batch_size: Fix B. By default the graph takes any, and runs its clips one after another.

    Returns:
        How far ONNX Runtime's output lies from PyTorch's on a random clip.
    """
    try:
        import onnxruntime
        import onnxscript  # noqa: F401
    except ImportError as error:
        raise FourdetError(f"Export needs fourdet's extra 'onnx': {error}.") from error
    if Path(out).suffix != '.onnx':
        raise FourdetError(f'End {out} with .onnx.')
    if batch_size is not None and batch_size < 1:
        raise FourdetError(f'The batch size must be at least 1, got {batch_size}.')
    model, meta = init_model(checkpoint, imports=imports), read_checkpoint(checkpoint)['meta']
    check_stored_config(meta.get('test_pipeline'), checkpoint)
    reader = stored_reader(meta, checkpoint)
    with reading(checkpoint):
        steps = _sized_steps(meta.get('test_pipeline'), num_frames, num_points)
    frames, points = (_setting(steps, key) for key in ('num_frames', 'num_points'))
    inputs = _trial_clips(model, batch_size or 1, frames, points)
    try:
        with use_reference(), torch.no_grad(), _quiet():
            program: Any = torch.onnx.export(
                _Graph(model).eval(),
                tuple(inputs.values()),
                input_names=list(inputs),
                output_names=['logits' if isinstance(model, SupervisedModel) else 'embedding'],
                opset_version=_OPSET,
                dynamo=True,
                verbose=False,
            )
    except RuntimeError as error:
        cause = str(error.__cause__ or error).partition('\n')[0]
        raise FourdetError(f'The model of {checkpoint} cannot be exported: {cause}') from error
    proto = program.model_proto
    for node in proto.graph.node:  # These hold stack traces, with paths of the exporting machine.
        node.ClearField('metadata_props')
    if batch_size is None:
        _scan_over_batch(proto)
    for key, value in _metadata(model, reader, steps).items():
        proto.metadata_props.add(key=key, value=value)
    data = proto.SerializeToString()

    inputs = _trial_clips(model, batch_size or 3, frames, points)
    session = onnxruntime.InferenceSession(data, providers=['CPUExecutionProvider'])
    (exported,) = session.run(None, {name: tensor.numpy() for name, tensor in inputs.items()})
    with torch.no_grad():
        expected = model(**inputs).numpy()
    difference = float(np.abs(exported - expected).max())
    if not difference <= _TOLERANCE * max(1, np.abs(expected).max()):
        raise FourdetError(f'The export of {checkpoint} is off by {difference:.2g}: not written.')
    with atomic_path(out) as temporary:
        temporary.write_bytes(data)
    return difference


def _scan_over_batch(proto: Any) -> None:
    """Make a graph for one clip take any number. Tracing would fix the number, in any plugin."""
    from onnx import compose, helper, numpy_helper

    body = compose.add_prefix_graph(proto.graph, 'clip/')
    inputs, (output,) = list(proto.graph.input), proto.graph.output
    for value in (*inputs, output):
        value.type.tensor_type.shape.dim[0].dim_param = 'batch'
    clips = [f'{value.name}/clips' for value in inputs]
    nodes = [
        *(helper.make_node('Unsqueeze', [x.name, 'axis'], [f'{x.name}/clips']) for x in inputs),
        helper.make_node('Scan', clips, ['scanned'], body=body, num_scan_inputs=len(clips)),
        helper.make_node('Squeeze', ['scanned', 'axis'], [output.name]),
    ]
    axis = numpy_helper.from_array(np.array([1], np.int64), 'axis')
    proto.graph.CopyFrom(helper.make_graph(nodes, 'fourdet', inputs, [output], [axis]))


def _setting(steps: list[dict], key: str) -> Any:
    return next((step[key] for step in steps if key in step), None)


def _sized_steps(stored: Any, num_frames: int | None, num_points: int | None) -> list[dict]:
    """The test pipeline, with the sizes that were asked for."""
    steps = [dict(step) for step in stored or () if isinstance(step, dict)]
    sizes: dict[str, Any] = {'num_frames': num_frames, 'num_points': num_points}
    for key, size in sizes.items():
        sizes[key] = size = _setting(steps, key) if size is None else size
        if not isinstance(size, int) or size < 1:
            raise ValueError('it does not give the size of a clip, so give --frames and --points')
        for step in steps:
            step.update({key: size} if key in step else {})
    check_limit('POINTS', sizes['num_frames'] * sizes['num_points'])
    return steps or [{'type': 'Unknown', **sizes}]


def _trial_clips(model: ClipModel, count: int, frames: int, points: int) -> dict[str, Tensor]:
    generator = torch.Generator().manual_seed(count)
    radius = getattr(model.embedder, 'radius', 1.0)
    interval = getattr(model.embedder, 'frame_interval', 0.1)
    inputs = {
        'points': radius * torch.randn(count, frames, points, 3, generator=generator),
        'timestamps': interval * torch.arange(frames).repeat(count, 1),
    }
    if channels := getattr(model.embedder, 'point_features', 0):
        inputs['features'] = torch.randn(count, frames, points, channels, generator=generator)
    return inputs


def _in_words(step: dict) -> str:
    kind = step.get('type')
    if kind == 'NormalizePoints':
        centering = "Subtract the mean of all the clip's points. " * bool(step.get('center', True))
        unit = step.get('unit') or 'the distance of the farthest point'
        return f'{centering}Divide x, y and z by {unit}.'
    with contextlib.suppress(KeyError, TypeError):
        return _STEPS[kind].format(**{'stride': 1, **step})  # type: ignore[index]
    return f'Apply {step}.'


def _metadata(
    model: ClipModel, reader: RecordingReader | None, steps: list[dict]
) -> dict[str, str]:
    values = {
        'classes': model.classes or [],
        'reader': reader and dataclasses.asdict(reader),
        'test_pipeline': steps,
    }
    return {
        'fourdet_version': __version__,
        'model': type(model).__name__,
        'preprocessing': '\n'.join(map(_in_words, steps)),
        **{
            key: json.dumps(value, ensure_ascii=False, default=str) for key, value in values.items()
        },
    }


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of packages that we do not use, and of its own insides."""
    previous = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
            warnings.simplefilter('ignore')
            yield
    finally:
        logging.disable(previous)
