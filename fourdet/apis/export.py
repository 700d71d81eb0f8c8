"""Exports a checkpoint to an ONNX file that runs without PyTorch."""

import contextlib
import copy
import dataclasses
import io
import logging
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn
from torch import Tensor, nn

from fourdet import __version__
from fourdet.errors import FourdetError
from fourdet.io import Video
from fourdet.io.atomic import atomic_path
from fourdet.io.decoding import check_limit
from fourdet.io.outputs import check_output
from fourdet.io.sources import reading
from fourdet.models import ClipModel
from fourdet.ops import reference
from fourdet.ops.backend import use_backend
from fourdet.runtime import Predictor
from fourdet.runtime.backends.onnx import COMPLETENESS, EMBEDDING
from fourdet.runtime.backends.torch import TorchBackend
from fourdet.runtime.subjects import NEEDS_FIXED_SENSOR, SceneOption, scene_settings
from fourdet.runtime.tasks import find_task
from fourdet.spec.model import ONNX_KEY, ModelSpec, import_plugins
from fourdet.structures import Clip

_TOLERANCE = 1e-3
# Constants with more elements than this are computed at run time, to keep the file small.
_LARGEST_FOLDED = 16


class _FixedNorm(nn.Module):
    """Replaces a trained ``BatchNorm1d``, which torch 2.6 cannot export.

    It takes ``[n, C]`` or ``[n, C, L]`` tensors.
    """

    def __init__(self, norm: Any) -> None:
        super().__init__()
        scale = norm.weight / (norm.running_var + norm.eps).sqrt()
        self.scale, self.shift = map(nn.Parameter, (scale, norm.bias - scale * norm.running_mean))

    def forward(self, x: Tensor) -> Tensor:
        shape = (-1, *[1] * (x.ndim - 2))
        return x * self.scale.view(shape) + self.shift.view(shape)


class _Graph(nn.Module):
    """The model with its inputs in a fixed order, and the ``outputs`` with these names."""

    def __init__(self, model: ClipModel, outputs: Sequence[str]) -> None:
        super().__init__()
        self.model, self.outputs = copy.deepcopy(model), outputs
        for name, part in model.named_modules():
            if type(part) is nn.BatchNorm1d and part.affine and part.track_running_stats:
                self.model.set_submodule(name, _FixedNorm(part))

    def forward(self, points: Tensor, timestamps: Tensor, features: Tensor | None = None) -> Any:
        encoded: list[Any] = []
        with self.model.backbone.register_forward_hook(lambda _, __, x: encoded.append(x)):
            if COMPLETENESS in self.outputs:
                classifier: Any = self.model
                output, logit = classifier.rate(Clip.from_tensors(points, timestamps, features))
                return output, encoded[0].pool(), logit.sigmoid()
            output = self.model(points, timestamps, features)
        return (output, encoded[0].pool()) if len(self.outputs) > 1 else output


def export_onnx(
    checkpoint: str | Path,
    out: str | Path,
    num_frames: int | None = None,
    num_points: int | None = None,
    batch_size: int | None = None,
    imports: Sequence[str] = (),
    *,
    scene: SceneOption = None,
) -> float:
    """Export a model to ONNX, including its farthest point sampling and neighbour search.

    The graph's inputs are ``points`` ``[B, T, N, 3]``, ``timestamps`` ``[B, T]`` and, if the model
    has channels, ``features`` ``[B, T, N, F]``. Its outputs are ``logits`` and the encoder's
    ``[B, C]`` ``embedding``. A pre-trained model has only the embedding, and a classifier with a
    ``completeness_head`` also has ``[B]`` ``completeness``.
    :class:`fourdet.runtime.Inferencer` prepares these inputs from recordings.

    Args:
        checkpoint: A file, a work directory, an http(s) URL, or the name of shipped weights.
        out: The ``.onnx`` file to write.
        num_frames, num_points: T and N. By default, those of the checkpoint's test pipeline.
        batch_size: Fix B, to get a graph without loops. Its size and the export time then grow with
            the number of anchors. By default, the graph takes any B and runs one clip at a time.
        imports: The modules of any plugins that the model uses.
        scene: Whether the exported model looks for subjects in a sensor's whole view by default.
            Give True, False or the scene settings. With None, the checkpoint's setting is kept.

    Returns:
        The largest difference between ONNX Runtime's output and PyTorch's on random clips.
    """
    try:
        import onnx
        import onnxruntime
        import onnxscript.optimizer

        from fourdet.ops import onnx_loops
    except ImportError as error:
        raise FourdetError(
            f"Export needs the 'onnx' extra, but {error}. Run: pip install 'fourdet[onnx]'"
        ) from error
    if Path(out).suffix != '.onnx':
        raise FourdetError(f'The output name {out} must end in .onnx.')
    check_output(out, [checkpoint])
    if batch_size is not None and batch_size < 1:
        raise FourdetError(f'The batch size must be at least 1, got {batch_size}.')
    import_plugins(imports)
    backend = TorchBackend(checkpoint)
    spec = backend.spec.with_scene(scene_settings(scene, backend.spec.scene))
    if spec.scene and spec.reader.poses:
        raise FourdetError(f'{checkpoint} was trained with sensor poses. {NEEDS_FIXED_SENSOR}')
    backend.spec = _resized(spec, num_frames, num_points)
    model, shape = backend.model, _clip_shape(backend, num_frames, num_points)
    outputs = list(dict.fromkeys([find_task(model.task).output_name, EMBEDDING]))
    outputs += [COMPLETENESS] * backend.rates_completeness
    inputs = _trial_clips(model, batch_size or 1, shape)
    operators = onnx_loops if batch_size is None else reference
    try:
        with _stage('1/3 Tracing the model'), use_backend(operators), torch.no_grad(), _quiet():
            program: Any = torch.onnx.export(
                _Graph(model, outputs).eval(),
                tuple(inputs.values()),
                input_names=list(inputs),
                output_names=outputs,
                opset_version=onnx_loops.OPSET,
                custom_translation_table=onnx_loops.TRANSLATIONS,
                dynamo=True,
                optimize=False,
                verbose=False,
            )
        with _stage('2/3 Simplifying the graph'), _quiet():
            # Leave out the optimiser's pattern rewriting, which would take a third of the export's
            # time to remove few nodes. Runtimes do it anyway when they load the graph.
            onnxscript.optimizer.inline(program.model)
            onnxscript.optimizer.fold_constants(
                program.model, onnx_shape_inference=True, output_size_limit=_LARGEST_FOLDED
            )
            onnxscript.optimizer.optimize(program.model, num_iterations=0)
    except RuntimeError as error:
        cause = str(error.__cause__ or error).partition('\n')[0]
        raise FourdetError(f'The model of {checkpoint} cannot be exported: {cause}') from error
    proto = program.model_proto
    for node in (node for graph in _graphs(proto.graph) for node in graph.node):
        node.ClearField('metadata_props')  # These stack traces would reveal this machine's paths.
    if batch_size is None:
        _scan_over_batch(proto)
    # The exporter leaves the values in loops and branches untyped. ONNX Runtime infers their types
    # itself, but other runtimes, such as OpenVINO, refuse the file.
    proto = onnx.shape_inference.infer_shapes(proto)
    proto.metadata_props.add(key=ONNX_KEY, value=backend.spec.to_json())
    proto.metadata_props.add(key='fourdet_version', value=__version__)
    data = proto.SerializeToString()

    inputs = _trial_clips(model, batch_size or 3, shape)
    with _stage('3/3 Comparing ONNX Runtime with PyTorch'), torch.no_grad():
        session = onnxruntime.InferenceSession(data, providers=['CPUExecutionProvider'])
        (exported,) = session.run(outputs[:1], {name: x.numpy() for name, x in inputs.items()})
        expected = model(**inputs).numpy()
    difference = float(np.abs(exported - expected).max())
    if not difference <= _TOLERANCE * max(1, np.abs(expected).max()):
        raise FourdetError(
            f'The exported model of {checkpoint} differs from PyTorch by {difference:.2g}, so it '
            'was not written. Check custom parts for code that depends on the values of tensors.'
        )
    with atomic_path(out) as temporary:
        temporary.write_bytes(data)
    if _packs_integers(proto):
        warnings.warn(
            f'Run {out} with ONNX Runtime, not OpenVINO. This model sorts points by 64-bit keys. '
            'OpenVINO computes with 32-bit integers, so it loads the file but gives wrong results.',
            stacklevel=2,
        )
    return difference


def _packs_integers(proto: Any) -> bool:
    """Whether the graph has bitwise operators, as the Z-order keys of the lidar models do."""
    nodes = (node for graph in _graphs(proto.graph) for node in graph.node)
    return any(node.op_type.startswith('Bit') for node in nodes)


def _graphs(graph: Any) -> Iterator[Any]:
    """Yield an ONNX graph and all its subgraphs, such as the bodies of loops."""
    yield graph
    for attribute in (attribute for node in graph.node for attribute in node.attribute):
        if attribute.HasField('g'):
            yield from _graphs(attribute.g)


def _prefix_names(outermost: Any, prefix: str) -> None:
    """Add a prefix to every name. ``onnx.compose`` would miss outer constants that a loop uses."""
    for graph in _graphs(outermost):
        for value in (*graph.input, *graph.output, *graph.initializer, *graph.value_info):
            value.name = prefix + value.name
        for names in (names for node in graph.node for names in (node.input, node.output)):
            names[:] = [name and prefix + name for name in names]  # '' is an omitted argument.


def _scan_over_batch(proto: Any) -> None:
    """Wrap a graph for one clip in a ``Scan``, so that it accepts any batch size.

    Tracing with a dynamic batch size would fail for parts, such as plugins, that assume a number.
    """
    from onnx import helper, numpy_helper

    body = copy.deepcopy(proto.graph)
    _prefix_names(body, 'clip/')
    inputs, outputs = list(proto.graph.input), list(proto.graph.output)
    for value in (*inputs, *outputs):
        value.type.tensor_type.shape.dim[0].dim_param = 'batch'
    clips, scanned = ([f'{x.name}/clips' for x in values] for values in (inputs, outputs))
    nodes = [
        *(helper.make_node('Unsqueeze', [x.name, 'axis'], [f'{x.name}/clips']) for x in inputs),
        helper.make_node('Scan', clips, scanned, body=body, num_scan_inputs=len(clips)),
        *(helper.make_node('Squeeze', [f'{x.name}/clips', 'axis'], [x.name]) for x in outputs),
    ]
    axis = numpy_helper.from_array(np.array([1], np.int64), 'axis')
    proto.graph.CopyFrom(helper.make_graph(nodes, 'fourdet', inputs, outputs, [axis]))


def _resized(spec: ModelSpec, num_frames: int | None, num_points: int | None) -> ModelSpec:
    """Return the spec with the requested numbers of frames and points in its pipeline."""
    asked = {'num_frames': num_frames, 'num_points': num_points}
    sizes = {key: size for key, size in asked.items() if size is not None}
    if any(size < 1 for size in sizes.values()):
        raise FourdetError(f'A clip needs at least one frame and one point, got {sizes}.')
    steps = [step | {key: sizes[key] for key in sizes.keys() & step} for step in spec.pipeline]
    return dataclasses.replace(spec, pipeline=steps)


def _clip_shape(backend: TorchBackend, frames: int | None, points: int | None) -> Sequence[int]:
    """Return T, N and F of the pipeline's clips, or the requested sizes if there is no pipeline."""
    columns = 3 + len(backend.spec.reader.channels)
    if backend.spec.pipeline:
        cloud = np.random.default_rng(0).normal(size=(64, columns))
        inputs, _ = next(Predictor(backend).clips(Video.from_frames([cloud], fps=1)))
        return *inputs['points'].shape[:2], inputs.get('features', np.empty(0)).shape[-1]
    with reading(backend.path):
        if frames is None or points is None:
            raise ValueError('it does not store the size of a clip. Give --frames and --points')
        check_limit('POINTS', frames * points)
    return frames, points, columns - 3


def _trial_clips(model: ClipModel, count: int, shape: Sequence[int]) -> dict[str, Tensor]:
    (frames, points, channels), generator = shape, torch.Generator().manual_seed(count)
    radius, interval = model.embedder.radius or 1.0, model.embedder.frame_interval or 0.1
    inputs = {
        'points': radius * torch.randn(count, frames, points, 3, generator=generator),
        'timestamps': interval * torch.arange(frames).repeat(count, 1),
    }
    if channels:
        inputs['features'] = torch.randn(count, frames, points, channels, generator=generator)
    return inputs


@contextlib.contextmanager
def _stage(activity: str) -> Iterator[None]:
    """In a terminal, show the activity with a spinner and the elapsed time."""
    console = Console(stderr=True)
    columns = SpinnerColumn(), '{task.description}', TimeElapsedColumn()
    with Progress(*columns, console=console, disable=not console.is_terminal) as progress:
        progress.add_task(activity)
        yield


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Silence the exporter's warnings, which are about its internals and optional packages."""
    previous = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
            warnings.simplefilter('ignore')
            yield
    finally:
        logging.disable(previous)
