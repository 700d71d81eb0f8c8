"""MMEngine's dataset wrappers keep the seeds, the groups and the checks."""

import copy
from collections import Counter

import mmengine.dataset
import numpy as np
import pytest
import torch

from fourdet.apis import Inferencer
from fourdet.checkpoint import read_contents
from fourdet.cli import main
from fourdet.datasets import (
    ClassBalancedDataset,
    ConcatDataset,
    RepeatDataset,
    SeededIndex,
    SyntheticFigures,
    SyntheticScenes,
)
from fourdet.engine import Runner, SeededSampler
from fourdet.errors import FourdetError
from tests.helpers import FINETUNE, PRETRAIN, assert_same_weights, quick_config, train

WRAPPERS = {
    'repeat': lambda cfg: {'type': 'RepeatDataset', 'times': 2, 'dataset': cfg},
    'concat': lambda cfg: {'type': 'ConcatDataset', 'datasets': [cfg, {**cfg, 'groups': [2]}]},
    'balanced': lambda cfg: {'type': 'ClassBalancedDataset', 'oversample_thr': 0.5, 'dataset': cfg},
    'stock class': lambda cfg: {'type': 'mmengine.RepeatDataset', 'times': 2, 'dataset': cfg},
    'nested': lambda cfg: WRAPPERS['balanced'](WRAPPERS['repeat'](WRAPPERS['concat'](cfg))),
}
COLOURS = {'type': 'SelectChannels', 'names': ['blue', 'red']}


def steps(*more, points=32):
    sampling = {'type': 'SamplePoints', 'num_points': points}
    return [{'type': 'SpreadFrames', 'num_frames': 6}, sampling, *more, {'type': 'PackClip'}]


def figures(group=1, *more, **kwargs):
    return SyntheticFigures(steps(*more), groups=[group], **kwargs)


def scenes(*more):
    return SyntheticScenes(steps(*more), groups=[1], share=0.25)


def wrapped_config(wrapper, folder, recipe=FINETUNE, **options):
    cfg = quick_config(recipe, folder, train_dataloader__sampler={'steps_per_epoch': 2}, **options)
    cfg.train_dataloader.dataset = WRAPPERS[wrapper](cfg.train_dataloader.dataset.to_dict())
    return cfg


def test_a_seed_reaches_the_inner_clip():
    first, second = figures(), figures(2)
    cases = [
        (RepeatDataset(first, 3), len(first) + 4, first, 4),
        (ConcatDataset([first, second]), len(first) + 4, second, 4),
        (ClassBalancedDataset(first, 0.5), 9, first, 4),
    ]
    for wrapper, index, inner, inner_index in cases:
        points = wrapper[SeededIndex(index, (7,))]['points']
        assert torch.equal(points, inner[SeededIndex(inner_index, (7,))]['points'])
        assert not torch.equal(points, wrapper[SeededIndex(index, (8,))]['points'])


@pytest.mark.parametrize('wrapper', WRAPPERS)
def test_a_leak_is_found_inside_a_wrapper(wrapper, tmp_path):
    cfg = wrapped_config(wrapper, tmp_path, test_dataloader__dataset__split='train')
    with pytest.raises(FourdetError, match='train_dataloader.*test_dataloader'):
        train(cfg)


@pytest.mark.parametrize(('wrapper', 'workers'), [('nested', 2), ('stock class', 0)])
def test_a_resumed_run_is_exact(wrapper, workers, tmp_path):
    cfg = wrapped_config(wrapper, tmp_path / 'whole', train_dataloader__num_workers=workers)
    whole = train(copy.deepcopy(cfg)).model.state_dict()
    cfg.work_dir, cfg.resume = str(tmp_path / 'resumed'), True
    cfg.load_from, cfg.train_dataloader.num_workers = str(tmp_path / 'whole/epoch_1.pth'), 0
    assert_same_weights(train(cfg).model.state_dict(), whole)
    assert read_contents(tmp_path / 'whole/epoch_1.pth')['meta']['groups'][0] == 1


def test_a_built_stock_wrapper_is_refused(tmp_path):
    cfg = quick_config(FINETUNE, tmp_path)
    stock = mmengine.dataset.RepeatDataset({'type': figures}, 2)
    with pytest.raises(FourdetError, match='RepeatDataset'):
        Runner(cfg.model, str(tmp_path), default_scope='fourdet', test_cfg={}, test_evaluator=[],
               test_dataloader={'dataset': stock, 'batch_size': 2})  # fmt: skip


def test_rare_classes_are_repeated():
    few = figures(keep_labels=[0, 1], shots=1)
    many = figures(2, keep_labels=[0])
    balanced = ClassBalancedDataset(ConcatDataset([few, many]), oversample_thr=0.8)
    labels = Counter(balanced[n]['data_samples'].gt_label for n in range(len(balanced)))
    assert labels == {0: 4, 1: 2}  # Shares of 0.8 and 0.2, and √(0.8 / 0.2) is 2.
    assert {0, 1} < set(scenes().get_cat_ids(0))


def test_classes_are_merged_by_name():
    mixed = ConcatDataset([figures(keep_labels=[0, 1]), figures(2, keep_labels=[2, 0])])
    assert list(mixed.classes) == list(SyntheticFigures.classes[:3])
    for sample in (mixed[n]['data_samples'] for n in range(len(mixed))):
        assert sample.video.startswith(f'synthetic_a{sample.gt_label}_')


def test_kinds_mix_by_channel_name():
    own = scenes()
    mixed = ConcatDataset([figures(1, COLOURS), scenes(COLOURS)])
    assert not mixed[0]['features'].any()
    clip, alone = mixed[SeededIndex(18, (0,))], own[SeededIndex(0, (0,))]
    assert torch.equal(clip['features'], alone['features'][..., [2, 0]])
    assert torch.equal(
        clip['data_samples'].gt_point_labels, alone['data_samples'].gt_point_labels + 6
    )
    sampler = SeededSampler(mixed, 0, clips_per_step=3, steps_per_epoch=20, one_group_epochs=1)
    groups = np.reshape([mixed[index]['data_samples'].group for index in sampler], (20, 3))
    assert (groups == groups[:, :1]).all()
    assert set(groups.flat) == {'SyntheticFigures/1', 'SyntheticScenes/1'}


def test_clips_that_cannot_share_a_batch_are_refused():
    with pytest.raises(FourdetError, match='SyntheticScenes.*green.*SelectChannels'):
        ConcatDataset([figures(), scenes()])
    with pytest.raises(FourdetError, match=r'\b32\b.*\b48\b'):
        ConcatDataset([figures(), SyntheticFigures(steps(points=48), groups=[2])])


def test_a_mixture_pretrains_and_its_checkpoint_embeds(tmp_path, capsys):
    cfg = quick_config(PRETRAIN, tmp_path, model__embedder__point_features=2)
    parts = [{'type': kind, 'groups': [1]} for kind in ('SyntheticScenes', 'SyntheticFigures')]
    parts = [{**part, 'pipeline': steps(COLOURS)} for part in parts]
    cfg.train_dataloader.dataset = {'type': 'ConcatDataset', 'datasets': parts}
    cfg.test_dataloader.dataset.update(pipeline=steps(COLOURS), groups=[1])
    cfg.train_cfg.max_epochs = 1
    cfg.dump(path := str(tmp_path / 'mixed.py'))
    for command in ('verify-dataset', 'prepare', 'train'):
        assert main([command, path, '--data-root', str(tmp_path)]) == 0
    assert 'train: 12 of 12 videos of SyntheticScenes' in capsys.readouterr().out
    frames = np.random.default_rng(0).normal(size=(6, 40, 3))
    (result,) = Inferencer(tmp_path / 'epoch_1.pth', insist=True).embed(frames)
    assert result['feature'].shape == (64,)
