"""A stored model keeps its settings, whatever today's defaults are."""

import shutil

import pytest
import torch

from fourdet.apis import Inferencer, init_model
from fourdet.apis.checkpoints import publish_checkpoint
from fourdet.checkpoint import (
    describe_model,
    read_checkpoint,
    read_contents,
    require_file,
    to_builtins,
)
from fourdet.checkpoint.description import with_all_arguments
from fourdet.checks.learned import LABELS, Source
from fourdet.engine import Runner, load_config
from fourdet.errors import FourdetError
from fourdet.models.embedders import Point4DEmbedder
from fourdet.registry import BACKBONES, EMBEDDERS, MODELS
from fourdet.runtime import ModelSpec
from fourdet.transforms import SamplePoints
from tests.helpers import log_of, train
from tests.stored.write_files import HERE, classifier_config, points

OLD = HERE / 'checkpoints/v1'


class OwnEmbedder(Point4DEmbedder):
    def __init__(self, gain=2.0, **kwargs):
        kwargs.setdefault('position', False)
        super().__init__(4, 1.0, 5, relu=True, **kwargs)
        self.offers = {'slope': 3.0}


class OwnBackbone(torch.nn.Module):
    def __init__(self, slope=1.0, shift=0.5, norm=torch.nn.LayerNorm):
        super().__init__()
        self.slope, self.shift = slope, shift

    def forward(self, tokens):
        return tokens.replace(features=self.slope * tokens.features + self.shift)


@pytest.fixture
def plugin_model(monkeypatch):
    monkeypatch.setitem(EMBEDDERS.module_dict, 'OwnEmbedder', OwnEmbedder)
    monkeypatch.setitem(BACKBONES.module_dict, 'OwnBackbone', OwnBackbone)
    return {
        'type': 'Classifier',
        'embedder': {'type': 'OwnEmbedder', 'spatial_stride': 4},
        'backbone': {'type': 'OwnBackbone'},
        'head': {'type': 'MaxPoolHead', 'num_classes': 2},
    }


def set_default(monkeypatch, kind, name, value):
    """Change a default, as a later release might."""
    function = kind.__init__
    if name in (function.__kwdefaults__ or {}):
        monkeypatch.setitem(function.__kwdefaults__, name, value)
        return
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    defaults = list(function.__defaults__)
    defaults[names.index(name) - len(names)] = value
    monkeypatch.setattr(function, '__defaults__', tuple(defaults))


def with_test_loader(cfg):
    other_person = {'type': 'SyntheticFigures', 'groups': [2], 'test_mode': True}
    dataset = {**cfg.train_dataloader.dataset.to_dict(), **other_person}
    cfg.test_dataloader = {'batch_size': 4, 'dataset': dataset}
    cfg.test_evaluator, cfg.test_cfg = {'type': 'VideoAccuracy'}, {}
    return cfg


def test_nested_parts_are_stored_with_their_defaults():
    model = describe_model(load_config('gats/gats-tiny_semantickitti').model, None, None).model
    assert model['embedder']['adapter']['epsilon'] == 0.2
    assert model['backbone']['backbone']['drop_path_rate'] == 0
    assert model['head']['loss']['label_smoothing'] == 0
    # The embedder decides these, so a stored default would override it.
    assert 'cell' not in model['backbone'] and 'position' not in model['embedder']['adapter']
    model = describe_model(load_config('uni4d/p4t-tiny_msr_pretrain').model, None, None).model
    assert model['heads']['geometry']['loss']['type'] == 'ChamferLoss'


def test_plugins_keep_their_defaults_and_what_they_pass_on(plugin_model, tmp_path, monkeypatch):
    model = MODELS.build(plugin_model).eval()
    meta = describe_model(plugin_model, None, None).to_meta()
    assert meta['model']['embedder']['gain'] == 2
    torch.save({'meta': meta, 'state_dict': model.state_dict()}, tmp_path / 'a.pth')
    set_default(monkeypatch, OwnBackbone, 'shift', 9.0)
    set_default(monkeypatch, Point4DEmbedder, 'temporal_kernel', 1)
    torch.testing.assert_close(init_model(tmp_path / 'a.pth')(points()), model(points()))


def test_old_plugin_is_upgraded_once_it_is_imported(plugin_model, tmp_path, monkeypatch):
    weights = MODELS.build(plugin_model).state_dict()
    meta = {'format_version': 1, 'model': plugin_model}
    torch.save({'meta': meta, 'state_dict': weights}, tmp_path / 'a.pth')
    with monkeypatch.context() as patch:
        patch.delitem(EMBEDDERS.module_dict, 'OwnEmbedder')
        published = publish_checkpoint(tmp_path / 'a.pth', tmp_path / 'b.pth')
    embedder = init_model(published).embedder
    assert (embedder.empty_ball, embedder.min_neighbors) == ('first', 0)
    assert embedder.tube_shape == (3, 5) and embedder.position is None


@pytest.mark.parametrize('name', ['gats', 'pretrainer', 'semantic_segmenter', 'action_segmenter'])
def test_upgrade_leaves_no_argument_open(name):
    meta = read_contents(OLD / f'{name}.pth')['meta']
    complete = describe_model(meta['model'], meta['test_pipeline'], meta['classes']).to_meta()
    # The table leaves out `cell`, which some embedders offer to the neck.
    assert to_builtins(complete, ['cell']) == {key: meta[key] for key in complete}


def test_a_test_takes_what_its_config_leaves_open(tmp_path):
    cfg = with_test_loader(classifier_config(tmp_path))
    stored = read_contents(OLD / 'classifier.pth')
    stored['meta']['model']['embedder'].update(relu=True, temporal_stride=1)
    steps = with_all_arguments(cfg.test_dataloader.dataset.pipeline, 'test_pipeline')
    steps[0]['num_clips'], steps[1]['systematic'] = 2, False
    stored['meta']['test_pipeline'] = steps
    torch.save(stored, tmp_path / 'a.pth')
    cfg.load_from, cfg.model.embedder.temporal_stride = str(tmp_path / 'a.pth'), 2
    runner = Runner.from_cfg(cfg)
    runner.test()
    embedder, steps = runner.model.embedder, runner.test_dataloader.dataset.pipeline.transforms
    assert isinstance(embedder.activation, torch.nn.ReLU) and embedder.empty_ball == 'first'
    assert embedder.temporal_stride == 2 and 'embedder.temporal_stride' in log_of(runner)
    assert steps[0].num_clips == 2 and not steps[1].systematic


def test_fine_tuning_takes_the_encoder_but_not_how_it_was_trained(tmp_path):
    cfg = with_test_loader(classifier_config(tmp_path / 'run'))
    stored = read_contents(OLD / 'classifier.pth')
    stored['meta']['model'].update(freeze_encoder=True, mask={'type': 'VideoMask'})
    stored['meta']['test_pipeline'] = [{'type': 'SpreadFrames', 'num_frames': 2, 'num_clips': 2}]
    torch.save(stored, tmp_path / 'a.pth')
    cfg.load_from = str(tmp_path / 'a.pth')
    runner = train(cfg)
    assert runner.model.embedder.empty_ball == 'first' and runner.model.mask is None
    assert runner.model.embedder.offset.weight.requires_grad
    assert runner.test_dataloader.dataset.frame_sampler.num_clips == 1


@pytest.mark.parametrize('stated', [{}, {'empty_ball': 'nearest'}])
def test_a_classifier_takes_the_encoder_settings_of_a_pretrainer(tmp_path, stated):
    cfg = classifier_config(tmp_path / 'run')
    cfg.load_from = str(OLD / 'pretrainer.pth')
    cfg.model.embedder.update(stated)
    model = Runner.from_cfg(cfg).model
    assert model.embedder.empty_ball == stated.get('empty_ball', 'first') and model.mask is None


def test_a_pretrained_part_takes_its_settings(tmp_path):
    cfg = classifier_config(tmp_path)
    start = {'type': 'Pretrained', 'checkpoint': str(OLD / 'classifier.pth'), 'prefix': 'embedder'}
    cfg.model.embedder.init_cfg = start
    assert Runner.from_cfg(cfg).cfg.model.embedder.empty_ball == 'first'


def test_a_run_keeps_its_defaults_through_two_resumes(tmp_path, monkeypatch):
    set_default(monkeypatch, SamplePoints, 'systematic', True)
    shutil.copy(OLD / 'classifier.pth', tmp_path / 'epoch_1.pth')
    for epochs in (2, 3):
        cfg = classifier_config(tmp_path)
        cfg.resume, cfg.train_cfg.max_epochs = True, epochs
        runner = train(cfg)
        assert runner.epoch == epochs and 'is now False' not in log_of(runner)
        assert not runner.train_dataloader.dataset.pipeline.transforms[1].systematic


def test_a_work_directory_stands_for_its_latest_checkpoint(tmp_path):
    train(classifier_config(tmp_path / 'run'))
    moved = (tmp_path / 'run').rename(tmp_path / 'moved')
    assert require_file(moved) == moved / 'epoch_2.pth'
    cfg = classifier_config(moved)
    cfg.resume, cfg.load_from, cfg.train_cfg.max_epochs = True, str(moved), 3
    assert train(cfg).epoch == 3
    (moved / 'last_checkpoint').unlink()
    shutil.copy(moved / 'epoch_1.pth', moved / 'epoch_10.pth')
    assert require_file(moved) == moved / 'epoch_10.pth'
    with pytest.raises(FourdetError, match=tmp_path.name):
        require_file(tmp_path)


def test_learned_from_survives_publishing_and_the_spec(tmp_path):
    stored = read_contents(OLD / 'gats.pth')
    learned = Source('Recordings', LABELS, frozenset({5, 2**40}), groups=frozenset({'0a1b'}))
    stored['meta']['learned_from'] = [learned.to_stored()]
    torch.save(stored, tmp_path / 'a.pth')
    spec = Inferencer(publish_checkpoint(tmp_path / 'a.pth', tmp_path / 'b.pth')).spec
    assert ModelSpec.from_json(spec.to_json()).learned_from == [learned]


def test_publishing_keeps_what_an_old_checkpoint_learned_from(tmp_path):
    (source,) = read_checkpoint(OLD / 'classifier.pth').spec.sources
    assert (source.dataset, source.use, len(source.groups)) == ('SyntheticFigures', LABELS, 1)
    published = read_checkpoint(publish_checkpoint(OLD / 'classifier.pth', tmp_path / 'a.pth'))
    assert published.training is None and published.spec.sources == [source]
