"""Tests that set-ups which would give wrong numbers are refused or reported."""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from fourdet.checkpoint import read_checkpoint, read_contents
from fourdet.checks.learned import LABELS
from fourdet.checks.model_fit import radius_problem
from fourdet.config.options import merge_options
from fourdet.datasets import NTU60, SHREC17, VideoInfo
from fourdet.datasets.leaks import shared_groups, shared_videos
from fourdet.engine import Runner, load_config
from fourdet.errors import FourdetError
from fourdet.models import ClipModel
from fourdet.registry import MODELS
from fourdet.runtime.tasks import base, find_task
from tests.helpers import FINETUNE, PRETRAIN, log_of, quick_config, train


@pytest.fixture(scope='module')
def trained(tmp_path_factory):
    runner = train(quick_config(FINETUNE, tmp_path_factory.mktemp('run'), train_cfg__max_epochs=1))
    assert not re.search('WARNING.*model.embedder.radius', log_of(runner))
    return f'{runner.work_dir}/epoch_1.pth'


@pytest.mark.parametrize(
    ('options', 'cause'),
    [
        ({'model__head__num_classes': 5}, 'synthetic_a5_s1_e0.*train_dataloader.*num_classes=5'),
        (
            {'test_dataloader__dataset__keep_labels': [1, 0]},
            "train_dataloader.*test_dataloader.*'right arm c",
        ),
        ({'test_dataloader__dataset__split': 'all'}, r'\b18\b.*synthetic_a0_s1_e0'),
        ({'model__mask__ratio': 0.999}, r'model.mask.ratio=0.999.*\b48\b'),
    ],
)
def test_training_stops_before_its_first_step(tmp_path, options, cause):
    runner = Runner.from_cfg(quick_config(FINETUNE, tmp_path, **options))
    with pytest.raises(FourdetError, match=cause):
        runner.train()
    assert runner.iter == 0


def test_segmenter_with_too_few_classes(tmp_path):
    options = {'work_dir': str(tmp_path), 'model.head.num_classes': 3}
    cfg = load_config('demo/p4t-tiny_scenes', {**options, 'train_dataloader.dataset.share': 0.02})
    with pytest.raises(FourdetError, match=r'\b4\b.*model.head.num_classes=3'):
        train(cfg)


def test_person_in_both_splits(tmp_path):
    cfg = quick_config(FINETUNE, tmp_path, train_cfg__max_epochs=1)
    cfg.test_dataloader.dataset.update(split='train', groups=[1])
    runner = Runner.from_cfg(cfg)
    trained = runner.train_dataloader.dataset
    trained.videos = [VideoInfo(f'other_{v.name}', v.label, v.group) for v in trained.videos]
    with pytest.raises(FourdetError, match=r'\[1\]') as refusal:
        runner.train()
    merge_options(cfg, {re.search(r'(\S+)=True', str(refusal.value))[1]: True})
    runner = Runner.from_cfg(cfg)
    runner.train_dataloader.dataset.videos = trained.videos
    runner.train()
    assert runner.iter == 4


class PlainModel(ClipModel):
    """A plugin that learns from labels without being a ``SupervisedModel``."""

    task = 'guessing'

    def output(self, clip):
        return self.backbone(self.embedder(clip)).pool().mean(dim=1)

    def loss(self, clip, samples):
        labels = torch.tensor([sample.gt_label for sample in samples])
        return {'loss': (self.output(clip) - labels).square().mean()}

    def predict(self, clip, samples):
        return samples


def test_a_labelled_task_on_a_plain_model_is_checked_for_leaks(tmp_path, monkeypatch):
    monkeypatch.setitem(base._TASKS, 'guessing', type(find_task('classification')))
    monkeypatch.setitem(MODELS.module_dict, 'PlainModel', PlainModel)
    cfg = quick_config(FINETUNE, tmp_path, train_cfg__max_epochs=1)
    cfg.model = dict(type='PlainModel', embedder=cfg.model.embedder, backbone=cfg.model.backbone)
    cfg.test_dataloader.dataset.split = 'all'
    with pytest.raises(FourdetError, match='test_dataloader.*synthetic_a0_s1_e0'):
        train(cfg)
    cfg.test_dataloader.dataset.split = 'test'
    (source,) = read_checkpoint(train(cfg).work_dir).spec.sources
    assert source.use == LABELS  # So a later test leaves these videos out.


def listing(*videos, kind=SimpleNamespace, **attributes):
    dataset = kind.__new__(kind)
    vars(dataset).update(videos=videos, **attributes)
    return dataset


def test_parts_of_one_file_are_different_videos(tmp_path):
    (tmp_path / 'link.csv').symlink_to(tmp_path / 'a.csv')
    trained = listing(VideoInfo('a', path=tmp_path / 'a.csv', part=[0, 9]))
    scored = listing(
        VideoInfo('a', path=Path('elsewhere/a.csv'), part=[0, 9]),
        VideoInfo('later', path=tmp_path / 'a.csv', part=[9, 20]),
        VideoInfo('renamed', path=tmp_path / 'link.csv', part=[0, 9]),
    )
    assert shared_videos(trained, scored) == ['renamed']


def test_protocols_that_share_people():
    videos = VideoInfo('a', group='ann'), VideoInfo('b'), VideoInfo('c', group='cy')
    scored = [listing(*videos), listing(*videos, kind=NTU60, protocol='cross-subject')]
    scored += [listing(*videos, kind=NTU60, protocol='cross-view'), listing(*videos, kind=SHREC17)]
    assert [shared_groups(['ann', None], each) for each in scored] == [['ann'], ['ann'], [], []]


def test_classes_in_another_order(tmp_path, trained):
    cfg = quick_config(FINETUNE, tmp_path, load_from=trained)
    for loader in (cfg.train_dataloader, cfg.test_dataloader):
        loader.dataset.keep_labels = [0, 1, 2, 3, 5, 4]
    cause = "checkpoint.*%s_dataloader.*'slow jumping jacks'"
    with pytest.raises(FourdetError, match=cause % 'test'):
        Runner.from_cfg(cfg).test()
    cfg.resume = True
    with pytest.raises(FourdetError, match=cause % 'train'):
        train(cfg)
    cfg.resume, cfg.train_cfg.max_epochs = False, 1
    runner = train(cfg)
    assert re.search("WARNING.*'slow jumping jacks'.*head", log_of(runner))
    assert 'Not loaded: head.' in log_of(runner)
    assert runner.test()['accuracy/videos'] == 72


def test_testing_refuses_labels_that_the_head_lacks(tmp_path, trained):
    checkpoint = read_contents(trained)
    checkpoint['meta']['classes'] = None  # As in a converted checkpoint.
    for name in ('head.logits.weight', 'head.logits.bias'):
        checkpoint['state_dict'][name] = checkpoint['state_dict'][name][:5]
    torch.save(checkpoint, tmp_path / 'a.pth')
    cfg = quick_config(FINETUNE, tmp_path, model__head__num_classes=5)
    cfg.load_from = str(tmp_path / 'a.pth')
    with pytest.raises(FourdetError, match='test_dataloader.*num_classes=5'):
        Runner.from_cfg(cfg).test()


def test_radius_far_off_the_scale_is_reported(tmp_path):
    cfg = quick_config(PRETRAIN, tmp_path, model__embedder__radius=300, train_cfg__max_epochs=1)
    warning = r'radius=300.*100%.*?(\d+(?:\.\d+)?)'  # The last number is the suggested radius.
    assert 0.5 < float(re.search(warning, log_of(train(cfg)))[1]) < 2


@pytest.mark.parametrize(('distinct', 'repeated_to'), [(10, 32), (512, 512)])
def test_radius_advice(distinct, repeated_to):
    clouds = np.random.default_rng(0).normal(size=(16, distinct, 3))
    frames = [np.resize(cloud, (repeated_to, 3)) for cloud in clouds] + [np.zeros((32, 3))]
    (empty, better), (full, same) = (radius_problem(frames, radius, 8) for radius in (1e-3, 1e3))
    assert 'centre' in empty and 'frame' in full and better == same
    assert [radius_problem(frames, better * scale, 8) for scale in (0.5, 1, 2)] == [None] * 3
    assert radius_problem([np.zeros((32, 3))], 1e-3, 8) is None
