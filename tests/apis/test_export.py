import importlib.util
import json
import sys
import warnings
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from fourdet.apis import Inferencer, export_onnx, init_model
from fourdet.checkpoint import describe_model
from fourdet.engine import Runner, load_config
from fourdet.ops import farthest_point_sample, onnx_loops
from fourdet.ops.backend import use_backend
from fourdet.registry import DATASETS, MODELS
from tests.helpers import run

WITHOUT_TORCH = """
import json, sys, numpy, onnxruntime
session = onnxruntime.InferenceSession('model.onnx')
numpy.save('output.npy', session.run(None, dict(numpy.load('inputs.npz')))[0])
assert not {'torch', 'fourdet'} & sys.modules.keys()
print(json.dumps(session.get_modelmeta().custom_metadata_map))
"""


def save_untrained(cfg, path, **meta):
    described = describe_model(
        cfg.model, cfg.test_dataloader.dataset.pipeline, ['é', '007']
    ).to_meta()
    weights = MODELS.build(cfg.model).state_dict()
    weights |= {key: x + torch.rand_like(x) for key, x in weights.items() if 'running_' in key}
    torch.save({'state_dict': weights, 'meta': described | meta}, path)
    return path


# With BASELINES below, these have every task, embedder and backbone, with and without loops.
EXPORTS = [
    ('p4transformer/p4t-tiny_msr', 2),
    ('pst_transformer/pst-tiny_msr', None),
    ('gats/gats-tiny_msr', None),
    ('demo/p4t-tiny_scenes', None),
    ('demo/factorized-tiny_simulated_finetune', None),
    ('demo/pptr-tiny_figures-joined', None),
    ('uni4d/p4t-tiny_semantickitti_pretrain', None),
]


@pytest.fixture(scope='module', params=EXPORTS, ids=lambda export: export[0].split('/')[1])
def exported(request, tmp_path_factory):
    """A folder with ``model.pth`` and ``model.onnx``, inputs for them, and how they were made."""
    (recipe, batch_size), folder = request.param, tmp_path_factory.mktemp('export')
    torch.manual_seed(0)
    cfg = load_config(recipe)
    if 'depth' in cfg.model.backbone:  # More blocks would only repeat the same nodes.
        cfg.model.backbone.depth = 1
    is_lidar = cfg.model.embedder.type == 'ScanEmbedder'
    if is_lidar:  # And so would more levels.
        cfg.model.embedder.update(widths=[16, 32], depths=[1, 1])
    meta = {'dataset_meta': {'channels': ['intensity']}} if is_lidar else {}
    checkpoint = save_untrained(cfg, folder / 'model.pth', **meta)
    points = 64 if is_lidar else 48
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter('always')
        export_onnx(checkpoint, folder / 'model.onnx', 4, points, batch_size)
    inputs = {'points': torch.randn(2, 4, points, 3), 'timestamps': torch.rand(2, 4).cumsum(1) / 4}
    if cfg.model.type == 'Classifier':  # A dense cloud with a few isolated points.
        inputs['points'][:, :, 5:] /= 4
    if channels := cfg.model.embedder.get('point_features'):
        inputs['features'] = torch.rand(2, 4, points, channels)
    return SimpleNamespace(
        folder=folder,
        inputs=inputs,
        is_lidar=is_lidar,
        has_scan=batch_size is None,
        has_loop=batch_size is None and not is_lidar,  # Lidar models sample along a curve instead.
        warnings=[str(warning.message) for warning in caught],
    )


def graphs_in(graph):
    yield graph
    for attribute in (attribute for node in graph.node for attribute in node.attribute):
        for inner in [attribute.g] if attribute.HasField('g') else attribute.graphs:
            yield from graphs_in(inner)


@pytest.mark.slow
def test_every_graph_declares_its_types(exported):
    model = onnx.load(exported.folder / 'model.onnx')
    onnx.checker.check_model(model, full_check=True)
    graphs = list(graphs_in(model.graph))
    assert len(graphs) >= 1 + exported.has_scan + exported.has_loop and not model.functions
    values = [value for graph in graphs for value in (*graph.input, *graph.output)]
    assert [value.name for value in values if not value.type.tensor_type.elem_type] == []


@pytest.mark.slow
def test_only_lidar_models_come_with_a_warning_about_openvino(exported):
    assert any('OpenVINO' in message for message in exported.warnings) == exported.is_lidar


def run_in_openvino(path, inputs, monkeypatch):
    monkeypatch.setitem(sys.modules, 'openvino_telemetry', None)  # Or its import would be reported.
    import openvino

    model = openvino.Core().compile_model(str(path), 'CPU', {'INFERENCE_PRECISION_HINT': 'f32'})
    return model(inputs)


@pytest.mark.slow
@pytest.mark.skipif(not importlib.util.find_spec('openvino'), reason='needs OpenVINO')
def test_openvino_matches_onnx_runtime(exported, monkeypatch, request):
    if exported.is_lidar:
        reason = 'OpenVINO computes the 64-bit sort keys in 32 bits'
        request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True))
    path = str(exported.folder / 'model.onnx')
    inputs = {name: x.numpy() for name, x in exported.inputs.items()}
    outputs = run_in_openvino(path, inputs, monkeypatch)
    for position, expected in enumerate(onnxruntime.InferenceSession(path).run(None, inputs)):
        np.testing.assert_allclose(outputs[position], expected, rtol=0, atol=1e-4)


@pytest.mark.slow
def test_onnx_runtime_matches(exported):
    tmp_path, inputs = exported.folder, exported.inputs
    np.savez(tmp_path / 'inputs.npz', **{name: x.numpy() for name, x in inputs.items()})
    meta = json.loads(run(sys.executable, '-c', WITHOUT_TORCH, cwd=tmp_path))
    expected = init_model(tmp_path / 'model.pth')(**inputs).detach()
    np.testing.assert_allclose(np.load(tmp_path / 'output.npy'), expected, rtol=0, atol=1e-4)
    assert meta.keys() == {'fourdet_spec', 'fourdet_version'}
    assert json.loads(meta['fourdet_spec'])['classes'] == ['é', '007']
    steps = json.loads(meta['fourdet_spec'])['pipeline']
    sizes = {step['num_points'] for step in steps if 'num_points' in step}
    assert sizes == {inputs['points'].shape[2]}
    data = (tmp_path / 'model.onnx').read_bytes()
    assert b'site-packages' not in data and b'onnx_loops' not in data
    graph = str(onnx.load_from_string(data).graph.node)
    assert ('"Loop"' in graph, '"Scan"' in graph) == (exported.has_loop, exported.has_scan)


# The fewest stages that have every kind of layer, since each node takes time to export.
BASELINES = {
    'pstnet/pstnet-tiny_msr': dict(
        mid_widths=[4, 4],
        widths=[8, 8],
        radius_factors=[1, 2],
        temporal_kernels=[1, 3],
        temporal_strides=[1, 2],
        spatial_strides=[4, 2],
    ),
    'motion_pointnet/motion-pointnet-tiny_msr': dict(
        radii=[1], widths=[[8]], neighbor_counts=[4], spatial_strides=[4]
    ),
    'mamba4d/mamba4d-tiny_msr': dict(temporal_kernel=1, spatial_stride=8),
}


@pytest.mark.slow
@pytest.mark.parametrize('recipe', BASELINES)
def test_models_without_attention_export(recipe, tmp_path, monkeypatch):
    cfg = load_config(recipe)
    cfg.model.embedder.update(BASELINES[recipe], min_neighbors=0, empty_ball='first')
    checkpoint = save_untrained(cfg, tmp_path / 'model.pth')
    export_onnx(checkpoint, tmp_path / 'model.onnx', 4, 32)
    onnx.checker.check_model(tmp_path / 'model.onnx', full_check=True)
    points = (torch.randn(2, 4, 32, 3) * 8).round() / 8  # As in a depth map, coordinates have ties.
    inputs = {'points': points.numpy(), 'timestamps': np.zeros((2, 4), np.float32)}
    outputs = onnxruntime.InferenceSession(tmp_path / 'model.onnx').run(None, inputs)
    expected = init_model(checkpoint)(points).detach()
    np.testing.assert_allclose(outputs[0], expected, rtol=0, atol=1e-5)
    assert (expected[0] - expected[1]).abs().max() > 1e-3
    if importlib.util.find_spec('openvino'):
        outputs = run_in_openvino(tmp_path / 'model.onnx', inputs, monkeypatch)
        np.testing.assert_allclose(outputs[0], expected, rtol=0, atol=1e-5)


class Sampler(torch.nn.Module):
    def forward(self, points):
        return tuple(farthest_point_sample(points, count) for count in (1, 7, 300))


@pytest.mark.slow
def test_sampling_is_one_loop_with_the_same_indices():
    # A grid has ties, and fewer distinct points than are asked for.
    points = torch.stack([torch.randn(200, 3), torch.randint(5, (200, 3)) / 10])
    with use_backend(onnx_loops):
        program = torch.onnx.export(
            Sampler().eval(),
            (points,),
            opset_version=onnx_loops.OPSET,
            custom_translation_table=onnx_loops.TRANSLATIONS,
            dynamo=True,
        )
    assert len(program.model_proto.graph.node) < 40
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString())
    exported = session.run(None, {'points': points.numpy()})
    for indices, expected in zip(exported, Sampler()(points), strict=True):
        np.testing.assert_array_equal(indices, expected)


def test_infer_scores_real_msr_files_as_test_does(shared, tmp_path):
    cfg = load_config('gats/gats-tiny_msr', {'work_dir': str(tmp_path)})
    cfg.test_dataloader.dataset.update(
        data_root=str(shared / 'data'), groups=[6], shots=1, keep_labels=[0, 1]
    )
    dataset = DATASETS.build(cfg.test_dataloader.dataset)
    checkpoint = save_untrained(cfg, tmp_path / 'model.pth', dataset_meta=dataset.metainfo)
    model = init_model(checkpoint)
    loader = Runner.build_dataloader(
        {
            'dataset': dataset,
            'batch_size': 5,
            'sampler': {'type': 'DefaultSampler', 'shuffle': False},
            'collate_fn': {'type': 'default_collate'},
        }
    )
    results = Inferencer(checkpoint)([info.path for info in dataset.videos])
    for batch, result in zip(loader, results, strict=True):
        with torch.no_grad():
            scores = torch.stack([sample.pred_score for sample in model.test_step(batch)])
        np.testing.assert_allclose(result['pred_scores'], scores.mean(dim=0), atol=1e-6)
