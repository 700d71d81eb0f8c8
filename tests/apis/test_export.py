import json
import sys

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


@pytest.mark.slow
@pytest.mark.parametrize(
    ('recipe', 'batch_size'),
    [
        ('p4transformer/p4t-tiny_msr', 2),
        ('pst_transformer/pst-tiny_msr', None),
        ('gats/gats-tiny_msr', None),
        ('demo/p4t-tiny_scenes', None),
        ('demo/factorized-tiny_simulated_finetune', None),
    ],
)
def test_onnx_runtime_matches(recipe, batch_size, tmp_path):
    cfg = load_config(recipe)
    checkpoint = save_untrained(cfg, tmp_path / 'model.pth')
    export_onnx(checkpoint, tmp_path / 'model.onnx', 4, 48, batch_size)
    inputs = {'points': torch.randn(2, 4, 48, 3), 'timestamps': torch.rand(2, 4).cumsum(1) / 4}
    if cfg.model.type == 'Classifier':  # A dense cloud with a few isolated points.
        inputs['points'][:, :, 5:] /= 4
    if channels := cfg.model.embedder.get('point_features'):
        inputs['features'] = torch.rand(2, 4, 48, channels)
    np.savez(tmp_path / 'inputs.npz', **{name: x.numpy() for name, x in inputs.items()})
    meta = json.loads(run(sys.executable, '-c', WITHOUT_TORCH, cwd=tmp_path))
    expected = init_model(checkpoint)(**inputs).detach()
    np.testing.assert_allclose(np.load(tmp_path / 'output.npy'), expected, rtol=0, atol=1e-4)
    assert meta.keys() == {'fourdet_spec', 'fourdet_version'}
    assert json.loads(meta['fourdet_spec'])['classes'] == ['é', '007']
    assert json.loads(meta['fourdet_spec'])['pipeline'][1]['num_points'] == 48
    data = (tmp_path / 'model.onnx').read_bytes()
    assert b'site-packages' not in data and b'onnx_loops' not in data
    graph = str(onnx.load_from_string(data).graph.node)
    assert ('"Loop"' in graph) == ('"Scan"' in graph) == (batch_size is None)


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
