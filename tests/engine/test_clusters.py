"""Batches of one person, and clusters across people."""

import dataclasses
import re

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from fourdet.datasets import SyntheticFigures
from fourdet.engine import Runner, SeededSampler, load_config
from fourdet.engine.hooks.clusters import cluster_across_groups
from fourdet.errors import FourdetError
from fourdet.transforms import SpreadFrames
from tests.helpers import assert_same_weights, log_of, train


def config(work_dir, groups=(1, 2), **options):
    cfg = load_config('demo/p4t-tiny_varied-figures_pretrain')
    cfg.work_dir, cfg.train_cfg.max_epochs = str(work_dir), 3
    cfg.train_dataloader.update(batch_size=6, sampler=dict(steps_per_epoch=3, one_group_epochs=1))
    cfg.train_dataloader.dataset.groups = list(groups)
    cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = cfg.param_scheduler = None
    cfg.default_hooks.update(preflight=None, checkpoint=dict(max_keep_ckpts=3))
    cfg.custom_hooks.append(dict(type='ClusterHook', clusters=4, begin=1, interval=2))
    cfg.update(options)
    return cfg


def test_clusters_find_actions_where_k_means_finds_people():
    rng = np.random.default_rng(0)
    actions, people = np.tile(np.arange(6).repeat(3), 4), np.arange(4).repeat(18)
    features = rng.normal(size=(6, 16))[actions] + 4 * rng.normal(size=(4, 16))[people]
    features += 0.3 * rng.normal(size=features.shape)
    assert adjusted_rand_score(actions, cluster_across_groups(features, people, 6)) == 1
    assert adjusted_rand_score(actions, KMeans(6, random_state=0).fit_predict(features)) < 0.2


def test_a_group_with_one_video_is_clustered_too():
    features = np.random.default_rng(0).normal(size=(13, 8))
    assert len(set(cluster_across_groups(features, np.arange(13) // 6, 3))) == 3


def test_first_epochs_take_one_group_a_step():
    dataset = SyntheticFigures([SpreadFrames(1, num_clips=2)])
    sampler = SeededSampler(dataset, 0, clips_per_step=8, steps_per_epoch=20, one_group_epochs=1)
    indices = list(sampler)
    videos = np.reshape(indices, (20, 8)) // 2
    groups = np.array([info.group for info in dataset.videos])
    assert (np.ptp(groups[videos], axis=1) == 0).all() and len(np.unique(groups[videos])) > 4
    assert all(len(set(step)) == 8 for step in videos)
    assert len({index.seed for index in indices}) == 160
    sampler.set_epoch(1)
    assert np.ptp(groups[np.reshape(list(sampler), (20, 8)) // 2], axis=1).all()


@pytest.mark.slow
def test_clusters_change_training_read_no_label_and_survive_a_resume(tmp_path):
    whole = train(config(tmp_path / 'whole'))
    assert len(re.findall(r'\b36 videos.*\b4 clusters', log_of(whole))) == 1

    checkpoint = str(tmp_path / 'whole/epoch_2.pth')
    resumed = train(config(tmp_path / 'resumed', resume=True, load_from=checkpoint))
    assert_same_weights(whole.model.state_dict(), resumed.model.state_dict())

    unlabelled = Runner.from_cfg(config(tmp_path / 'unlabelled'))
    dataset = unlabelled.train_dataloader.dataset
    dataset.videos = [dataclasses.replace(info, label=None) for info in dataset.videos]
    assert_same_weights(whole.model.state_dict(), unlabelled.train().state_dict())

    cfg = config(tmp_path / 'plain')
    cfg.custom_hooks.pop()
    with pytest.raises(AssertionError):
        assert_same_weights(whole.model.state_dict(), train(cfg).model.state_dict())


def test_one_person_is_refused_before_the_first_step(tmp_path):
    with pytest.raises(FourdetError, match=r'ClusterHook.*\[1\]'):
        train(config(tmp_path, groups=[1]))
