import argparse
import shutil

import numpy as np
import pytest
import torch

from fourdet.apis import Inferencer, convert_checkpoint, init_model
from fourdet.checkpoint import describe_model, read_data
from fourdet.cli import main
from fourdet.engine import Runner, StrictPretrainedInit, load_config
from fourdet.errors import FourdetError
from fourdet.registry import MODELS
from tests.helpers import (
    FINETUNE,
    ROOT,
    assert_same_weights,
    build_model,
    config_file,
    quick_config,
    small_config,
    train,
)


@pytest.mark.parametrize(
    'name',
    [
        'p4transformer_cls',
        'pst_transformer_cls',
        'uni4d_finetuned_cls',
        'p4transformer_action_seg',
        'pptr_action_seg',
    ],
)
def test_authors_outputs_and_gradient(shared, tmp_path, name):
    converted = str(tmp_path / 'converted.pth')
    assert main(['convert-checkpoint', str(shared / f'reference/{name}.pth'), converted]) == 0
    model, expected = init_model(converted), np.load(shared / f'reference/{name}.npz')
    output = model(torch.from_numpy(expected['points']))
    output.square().sum().backward()
    assert np.abs(output.detach().numpy() - expected['output']).max() < 1e-5
    error = model.embedder.offset.weight.grad.numpy() - expected['offset_weight_grad']
    assert np.abs(error).max() < 1e-5 * np.abs(expected['offset_weight_grad']).max()


@pytest.mark.parametrize(
    ('name', 'old', 'new'),
    [
        ('p4transformer_cls', 'mlp_head.3', 'mlp_head.4'),
        ('uni4d_finetuned_cls', '_ft', ''),  # MaST-Pre's names.
    ],
)
def test_variations_of_real_checkpoints(shared, tmp_path, name, old, new):
    stored = read_data(shared / f'reference/{name}.pth')
    stored['model'] = {f'module.{k.replace(old, new)}': v for k, v in stored['model'].items()}
    del stored['args'].clip_len, stored['args'].num_points
    torch.save(stored, tmp_path / 'theirs.pth')
    convert_checkpoint(tmp_path / 'theirs.pth', tmp_path / 'ours.pth')
    expected = np.load(shared / f'reference/{name}.npz')
    output = init_model(tmp_path / 'ours.pth')(torch.from_numpy(expected['points']))
    assert np.abs(output.detach().numpy() - expected['output']).max() < 1e-5


def test_unknown_layout(tmp_path):
    weights = {'conv1.weight': torch.ones(2), 'mlp_head.0.bias': torch.ones(2)}
    torch.save({'model': weights, 'args': argparse.Namespace()}, tmp_path / 'theirs.pth')
    with pytest.raises(FourdetError, match=r"\['conv1.weight'\]"):
        convert_checkpoint(tmp_path / 'theirs.pth', tmp_path / 'ours.pth')
    with pytest.raises(FourdetError, match='fourdet convert-checkpoint'):
        init_model(tmp_path / 'theirs.pth')
    assert not (tmp_path / 'ours.pth').exists()


def test_trained_checkpoint_stands_alone(tmp_path):
    trained = train(small_config(FINETUNE, tmp_path)).model.cpu().eval()
    stored = torch.load(tmp_path / 'epoch_2.pth', weights_only=True)
    assert stored['meta']['test_pipeline'][1]['num_points'] == 64
    model, points = init_model(tmp_path / 'epoch_2.pth'), torch.randn(2, 6, 64, 3)
    assert torch.equal(model(points), trained(points))
    assert model.classes[0] == 'right arm clockwise'


@pytest.mark.parametrize(
    ('change', 'cause'),
    [
        (lambda meta: meta.update(format_version=99), 'version 99'),
        (
            lambda meta: meta['model']['head'].update(type='torch.nn.Linear'),
            'a.pth.*torch.nn.Linear',
        ),
        (lambda meta: meta['model'].update(_scope_='json'), '_scope_'),
        (lambda meta: meta['model']['backbone'].update(init_cfg={}), 'init_cfg'),
        (lambda meta: meta['model']['head'].update(num_classes=1000), 'head.logits.*1000'),
        (
            lambda meta: meta['model']['embedder'].update(num_neighbors=10**6),
            'a.pth.*num_neighbors',
        ),
        (lambda meta: meta['model']['embedder'].update(radius='wide'), 'a.pth'),
        (lambda meta: meta.update(classes='abc'), 'meta.classes'),
        (lambda meta: meta.update(learned_from=[{'prints': '?'}]), 'a.pth.*learned_from'),
        (lambda meta: meta.update(data_defaults={'A': 1}), 'a.pth.*data_defaults'),
        (lambda meta: meta.update(format_version=True), 'a.pth.*convert-checkpoint'),
    ],
)
def test_false_descriptions_are_refused(tmp_path, change, cause):
    cfg = load_config(FINETUNE).model
    checkpoint = {
        'meta': describe_model(cfg, None, None).to_meta(),
        'state_dict': MODELS.build(cfg).state_dict(),
    }
    change(checkpoint['meta'])
    torch.save(checkpoint, tmp_path / 'a.pth')
    with pytest.raises(FourdetError, match=cause):
        init_model(tmp_path / 'a.pth')


@pytest.mark.parametrize(
    ('change', 'cause'),
    [
        ({'args': argparse.Namespace(heads=0)}, 'theirs.pth'),
        ({'args': 7}, 'args.*theirs.pth'),
        ({'model': {'mlp_head.0.bias': 'text'}}, "theirs.pth.*'model'"),
    ],
)
def test_conversion_refuses_false_contents(tmp_path, change, cause):
    torch.save({'model': {'mlp_head.0.bias': torch.ones(2)}, **change}, tmp_path / 'theirs.pth')
    with pytest.raises(FourdetError, match=cause):
        convert_checkpoint(tmp_path / 'theirs.pth', tmp_path / 'ours.pth')


@pytest.fixture(scope='module')
def work_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp('runs') / 'lr0.01'
    train(quick_config(FINETUNE, folder))
    return folder


def test_a_work_directory_serves_in_python(work_dir, tmp_path):
    latest = read_data(work_dir / 'epoch_2.pth')['state_dict']
    assert_same_weights(init_model(work_dir).state_dict(), latest)
    assert Inferencer(work_dir).checkpoint == work_dir / 'epoch_2.pth'
    runner = Runner.from_cfg(quick_config(FINETUNE, tmp_path))
    runner.load_checkpoint(str(work_dir))
    assert_same_weights(runner.model.state_dict(), latest)
    model = build_model(FINETUNE)
    StrictPretrainedInit(str(work_dir), 'head')(model.head)
    assert torch.equal(model.head.logits.weight, latest['head.logits.weight'])


def test_a_runner_resumes_its_own_work_directory(work_dir, tmp_path):
    copy = shutil.copytree(work_dir, tmp_path / 'copy')
    runner = Runner.from_cfg(quick_config(FINETUNE, copy, train_cfg__max_epochs=3))
    runner._load_from, runner._resume = str(copy), True  # As the constructor's arguments set them.
    runner.train()
    assert runner.epoch == 3 and (copy / 'epoch_3.pth').is_file()


def test_a_work_directory_serves_in_commands(work_dir, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = config_file(FINETUNE, tmp_path, test_dataloader__dataset__groups=[9])
    np.save('take.npy', np.load(ROOT / 'tests/stored/figures.npy')[0])
    for command in (
        ['test', config, work_dir],
        ['train', config, '--load-from', work_dir, '--work-dir', 'tuned'],
        ['infer', work_dir, 'take.npy', '--insist'],
        ['embed', work_dir, 'take.npy', '--insist', '--out', 'features.npz'],
        ['plot', 'confusion', config, work_dir],
        ['publish', work_dir, 'model.pth'],
        ['export', work_dir],
    ):
        assert main(list(map(str, command))) == 0, command
    assert (tmp_path / 'tuned/loaded_from').read_text() == str(work_dir / 'epoch_2.pth')
    assert (tmp_path / 'lr0.01.onnx').is_file()
