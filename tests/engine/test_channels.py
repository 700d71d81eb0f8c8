"""Channels go by name in testing, in inference and in --load-from."""

import mmengine
import numpy as np
import pytest
import torch

from fourdet.checkpoint import read_checkpoint
from fourdet.checks.model_fit import match_channels
from fourdet.cli import main
from fourdet.engine.channels import stored_channels
from fourdet.errors import FourdetError
from fourdet.models.input_weights import with_other_channels
from fourdet.runtime import Inferencer
from fourdet.spec.model import ModelSpec
from fourdet.transforms.step import STEPS, Step
from tests.helpers import FINETUNE, build_model, log_of, quick_config, train

DOPPLER, INTENSITY = {'center': 0.0, 'scale': 0.5}, {'center': 100.0, 'scale': 20.0}
SCALING = {'doppler': DOPPLER, 'intensity': INTENSITY, 'snr': DOPPLER}


def rows(seed):
    """Six frames of frame, x, y, z, doppler, intensity and snr."""
    values = np.random.default_rng(seed).normal(size=(6 * 64, 6)) * [1, 1, 1, 1, 20, 1]
    return np.c_[np.arange(6).repeat(64), values + [0, 0, 0, 0, 100, 0]]


def config(folder, run, channels, scaled=None):
    cfg = quick_config(FINETUNE, folder / run, model__embedder__point_features=len(channels))
    scaling = {key: [SCALING[name][key] for name in scaled or channels] for key in DOPPLER}
    for split in ('train', 'test'):
        dataset = cfg[f'{split}_dataloader'].dataset
        dataset.update(type='Recordings', data_root=str(folder / 'data'), groups=None)
        dataset.update(classes=['a', 'b'], reader={'channels': channels})
        dataset.pipeline.insert(-1, {'type': 'NormalizeFeatures', **scaling})
    cfg.model.head.num_classes, cfg.train_cfg.max_epochs = 2, 1
    return cfg


@pytest.fixture(scope='module')
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp('channels')
    for seed, name in enumerate(['train/a/1', 'train/a/2', 'train/b/1', 'train/b/2', 'test/a/1']):
        (path := folder / f'data/{name}.csv').parent.mkdir(parents=True, exist_ok=True)
        header = 'frame,x,y,z,doppler,intensity,snr'
        np.savetxt(path, rows(seed), '%.5f', ',', header=header, comments='')
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr('mmengine.device.utils.DEVICE', 'cpu')
        train(config(folder, 'first', ['doppler', 'intensity']))
    return folder


def score(folder, cfg, run='first'):
    cfg.dump(path := str(folder / 'test.py'))
    assert main(['test', path, str(folder / run / 'epoch_1.pth'), '--dump', f'{path}.pkl']) == 0
    return mmengine.load(f'{path}.pkl')[0]['pred_score']


def test_names_match_before_places():
    assert match_channels(['doppler', 'intensity'], ['Intensity', 'doppler']) == [1, 0]
    assert match_channels(['doppler', 'intensity'], ['snr', 'doppler']) == [1, 0]
    assert match_channels(['a', 'b', 'c'], ['c', 'a']) == [1, None, 0]


@pytest.mark.parametrize('scaled', [['doppler', 'intensity'], ['intensity', 'doppler']])
def test_testing(folder, scaled):
    expected = score(folder, config(folder, 'test', ['doppler', 'intensity']))
    assert torch.equal(
        score(folder, config(folder, 'test', ['intensity', 'doppler'], scaled)), expected
    )


def test_inference(folder):
    checkpoint, path = folder / 'first/epoch_1.pth', folder / 'data/test/a/1.csv'
    (expected,) = Inferencer(checkpoint)(path)
    swapped = Inferencer(checkpoint, reader={'channels': ['intensity', 'doppler']})
    array = np.loadtxt(path, delimiter=',', skiprows=1)[:, [1, 2, 3, 5, 4]].reshape(6, 64, 5)
    for result in swapped([path, array]):
        assert result['pred_score'] == expected['pred_score'] and 'warnings' not in result
    with pytest.warns(UserWarning, match='(doppler|intensity).*--channels'):
        Inferencer(checkpoint)(array)


def test_training_takes_one_order(folder):
    cfg = config(folder, 'mixed', ['doppler', 'intensity'])
    cfg.test_dataloader.dataset.reader.channels = ['intensity', 'doppler']
    with pytest.raises(FourdetError, match=r"test_dataloader.*\['intensity', 'doppler'\]"):
        train(cfg)


def test_fine_tuning_adds_a_channel(folder):
    cfg = config(folder, 'second', ['intensity', 'snr', 'doppler'])
    cfg.load_from, cfg.optim_wrapper.optimizer.lr = str(folder / 'first/epoch_1.pth'), 0.0
    cfg.param_scheduler = None
    runner = train(cfg)
    old = read_checkpoint(cfg.load_from).weights['embedder.offset.weight']
    new = runner.model.embedder.offset.weight
    assert torch.equal(new[:, [0, 1, 2, 3, 6, 4]], old) and not new[:, 5].any()
    assert "['snr']" in log_of(runner)


def with_size_channels(cfg):
    cfg.model.embedder.point_features += 2
    for split in ('train', 'test'):
        pipeline = cfg[f'{split}_dataloader'].dataset.pipeline
        pipeline.insert(1, {'type': 'AddSizeChannels'})
        scaling = pipeline[-2]
        scaling.update(center=[*scaling['center'], 64, 0.5], scale=[*scaling['scale'], 8, 0.1])
    return cfg


def test_channels_that_a_step_adds_follow_the_read_ones(folder):
    order, swapped = ['doppler', 'intensity'], ['intensity', 'doppler']
    train(with_size_channels(config(folder, 'sized', order)))
    scores = [
        score(folder, with_size_channels(config(folder, 'test', read, order)), 'sized')
        for read in (order, swapped)
    ]
    assert torch.equal(*scores)

    cfg = with_size_channels(config(folder, 'tuned', swapped))
    cfg.load_from, cfg.optim_wrapper.optimizer.lr = str(folder / 'sized/epoch_1.pth'), 0.0
    cfg.param_scheduler = None
    old = read_checkpoint(cfg.load_from).weights['embedder.offset.weight']
    assert torch.equal(train(cfg).model.embedder.offset.weight[:, [0, 1, 2, 3, 5, 4, 6, 7]], old)


def test_a_plugins_step_names_its_channels(monkeypatch):
    class AddSpeed(Step):
        added_channels = ('speed',)

        def apply(self, clip):
            raise AssertionError('Naming the channels runs no step.')

    monkeypatch.setitem(STEPS, 'AddSpeed', AddSpeed)
    for step in AddSpeed(), {'type': 'AddSpeed'}:
        steps = [{'type': 'Unknown'}, print, step]
        spec = ModelSpec(pipeline=steps, dataset_meta={'channels': ['snr']})
        assert stored_channels(spec) == ['snr', 'speed']


@pytest.mark.parametrize('recipe', ['gats/gats-tiny_msr', 'demo/p4t-tiny_scenes'])
def test_the_model_computes_what_it_did(recipe):
    old, new = (build_model(recipe, model__embedder__point_features=n).eval() for n in (2, 3))
    new.load_state_dict(with_other_channels(new, old.state_dict(), [1, None, 0]))
    points, features = torch.randn(2, 3, 128, 3), torch.randn(2, 3, 128, 3)
    expected = old(points, features=features[..., [2, 0]])
    torch.testing.assert_close(new(points, features=features), expected, rtol=1e-4, atol=1e-5)
