"""Scores leave out a model's training data. The recordings are synthetic."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from fourdet.analysis.calibration import write_calibrated
from fourdet.apis.checkpoints import publish_checkpoint
from fourdet.checkpoint import read_contents
from fourdet.cli import main
from fourdet.engine import Runner, load_config
from fourdet.errors import FourdetError
from fourdet.spec.calibration import Calibration
from tests.helpers import FINETUNE, PRETRAIN, log_of, quick_config, train

ONE_STEP = {
    'train_cfg.max_epochs': 1,
    'train_dataloader.sampler.steps_per_epoch': 1,
    'train_dataloader.batch_size': 2,
    'default_hooks.preflight': None,
}


def write_takes(folder, people, takes=(0, 1), labels=('push', 'wave')):
    for name in (f'{x}/{person}_{n}.npy' for x in labels for person in people for n in takes):
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        rng = np.random.default_rng(list(f'{folder.name}/{name}'.encode()))
        np.save(path, rng.normal([0, 0, 2], 0.2, (6, 40, 3)))
    return folder


@pytest.fixture(scope='module')
def project(tmp_path_factory):
    """A model that was trained on p1 and p2, and its config, which holds out p3 and p4."""
    folder = tmp_path_factory.mktemp('project')
    write_takes(folder / 'data', ['p1', 'p2', 'p3', 'p4'])
    assert main(['init', str(folder / 'data'), '--out', str(folder / 'my.py')]) == 0
    train(config(folder, folder / 'run'))
    return folder


def config(project, work_dir, data=None, **options):
    cfg = load_config(str(project / 'my.py'), {**ONE_STEP, 'work_dir': str(work_dir)})
    for side in ('train', 'val', 'test'):
        loader = cfg[f'{side}_dataloader']
        loader.dataset = {**loader.dataset, **(data or {})}
    cfg.merge_from_dict({key.replace('__', '.'): value for key, value in options.items()})
    return cfg


def score(project, work_dir, checkpoint=None, check=None, **data):
    load_from = str(checkpoint or project / 'run/epoch_1.pth')
    cfg = config(project, work_dir, load_from=load_from, default_hooks__setup_check=check or {})
    loader = cfg.test_dataloader
    loader.dataset = {**loader.dataset, 'split': 'all', 'held_out': {}, **data}
    return Runner.from_cfg(cfg).test()


def test_training_videos_are_left_out_and_named(project, tmp_path):
    metrics = score(project, tmp_path)
    assert metrics['accuracy/videos'] == metrics['leaks/left_out'] == 8
    assert {name[5:7] for name in metrics['leaks/left_out_videos']} == {'p1', 'p2'}
    assert not any(key.startswith('leaks') for key in score(project, tmp_path, groups=['p4']))


def test_the_training_split_is_scored_only_on_purpose(project, tmp_path):
    with pytest.raises(FourdetError, match='score_training_data'):
        score(project, tmp_path, groups=['p1'])
    metrics = score(project, tmp_path, check={'score_training_data': True}, groups=['p1'])
    assert metrics['accuracy/videos'] == metrics['leaks/trained_on'] == 4


@pytest.mark.parametrize('data', [{}, {'max_points': 10}, {'max_points': 10, 'window': 0.4}])
def test_a_copy_is_found_however_it_is_thinned_or_cut(project, tmp_path, data):
    folder = write_takes(tmp_path / 'later', ['p9'])
    np.save(folder / 'push/p8_0.npy', np.load(project / 'data/push/p1_0.npy').round(4))
    left_out = score(project, tmp_path, data_root=str(folder), **data)['leaks/left_out_videos']
    assert {name[:13] for name in left_out} == {'push/p8_0.npy'}


def test_new_takes_of_training_people(project, tmp_path):
    data = {'data_root': str(write_takes(tmp_path / 'later', ['P_01', 'p9'])), 'group_prefix': None}
    assert score(project, tmp_path, **data)['accuracy/videos'] == 4
    assert (
        score(project, tmp_path, None, {'allow_shared_groups': True}, **data)['accuracy/videos']
        == 8
    )


def test_the_same_names_in_unrelated_data_are_other_people(project, tmp_path):
    folder = write_takes(tmp_path / 'other', ['p1', 'p2', 'p3'], labels=('sit', 'stand'))
    data = {'data_root': str(folder), 'classes': ['sit', 'stand']}
    data['held_out'] = {'test': ['p1'], 'val': ['p2']}
    runner = train(config(project, tmp_path, data, load_from=str(project / 'run/epoch_1.pth')))
    assert runner.test()['accuracy/videos'] == 4


@pytest.mark.parametrize('start', ['load_from', 'init_cfg'])
def test_the_record_is_carried_on(project, tmp_path, start):
    first = tmp_path / 'first.pth'
    write_calibrated(project / 'run/epoch_1.pth', Calibration(0.9, 0.01, 0.5, 2, 0, 2.0), first)
    first = str(publish_checkpoint(first, first))
    init_cfg = {'type': 'Pretrained', 'checkpoint': first, 'prefix': 'backbone.'}
    options = (
        {'load_from': first} if start == 'load_from' else {'model__backbone__init_cfg': init_cfg}
    )
    data = {'held_out': {'test': ['p1'], 'val': ['p2', 'p4']}}
    runner = train(config(project, tmp_path / 'run', data, **options))
    assert {info.group for info in runner.val_dataloader.dataset.videos} == {'p4'}
    train(config(project, tmp_path / 'run', data, resume=True, train_cfg__max_epochs=2))
    last = tmp_path / 'run/epoch_2.pth'
    assert score(project, tmp_path, last)['accuracy/videos'] == 4
    meta = read_contents(last)['meta']
    assert len(meta['learned_from']) == 2 and 'calibration' not in meta
    assert 'p3' not in json.dumps([{**x, 'prints': ''} for x in meta['learned_from']])


def test_resuming_a_calibrated_checkpoint_drops_its_threshold(project, tmp_path):
    tuned = tmp_path / 'tuned.pth'
    write_calibrated(project / 'run/epoch_1.pth', Calibration(0.9, 0.01, 0.5, 2, 0, 2.0), tuned)
    options = {'load_from': str(tuned), 'resume': True, 'train_cfg__max_epochs': 2}
    train(config(project, tmp_path / 'run', **options))
    assert 'calibration' not in read_contents(tmp_path / 'run/epoch_2.pth')['meta']


def older(checkpoint, folder, *without):
    stored = torch.load(checkpoint)
    stored['meta'] = {
        k: x for k, x in stored['meta'].items() if k not in ('learned_from', *without)
    }
    torch.save(stored, folder / 'older.pth')
    return folder / 'older.pth'


def test_an_older_checkpoint_is_judged_by_its_groups_or_its_held_out_list(project, tmp_path):
    assert (
        score(project, tmp_path, older(project / 'run/epoch_1.pth', tmp_path))['leaks/left_out']
        == 8
    )
    data = {'group_prefix': None, 'held_out': {'test': ['push/p1_0.npy'], 'val': ['wave/p1_0.npy']}}
    train(config(project, tmp_path / 'run', data))
    checkpoint = older(tmp_path / 'run/epoch_1.pth', tmp_path)
    assert score(project, tmp_path, checkpoint, group_prefix=None)['accuracy/videos'] == 2
    command = ['calibrate', checkpoint, project / 'data', '--score-only', '--report']
    assert main(list(map(str, [*command, tmp_path / 'a.json']))) == 0
    assert json.loads((tmp_path / 'a.json').read_text())['chosen']['actions'] == 2


def test_a_mixture_loses_only_the_training_videos(project, tmp_path):
    cfg = config(project, tmp_path, load_from=str(project / 'run/epoch_1.pth'))
    whole = {**cfg.test_dataloader.dataset, 'split': 'all'}
    repeated = {'type': 'RepeatDataset', 'times': 2, 'dataset': {**whole, 'groups': ['p2', 'p3']}}
    parts = [{**whole, 'groups': ['p1']}, repeated, {**whole, 'groups': ['p4']}]
    cfg.test_dataloader.dataset = {'type': 'ConcatDataset', 'datasets': parts}
    runner = Runner.from_cfg(cfg)
    assert runner.test()['accuracy/videos'] == 8
    assert {clip['data_samples'].group for clip in runner.test_dataloader.dataset} == {'p3', 'p4'}


def test_other_commands_leave_them_out_too(project, tmp_path, capsys):
    model, my = str(project / 'run/epoch_1.pth'), str(project / 'my.py')
    options = ['--cfg-options', 'test_dataloader.dataset.split=train']
    assert main(['plot', 'confusion', my, model, '--out', str(tmp_path / 'a.png'), *options]) == 1
    assert 'score_training_data' in capsys.readouterr().err
    options = ['--cfg-options', 'test_dataloader.dataset.split=all', '--work-dir', str(tmp_path)]
    assert main(['robustness', my, model, '--corruptions', 'noise', *options]) == 0
    assert json.loads((tmp_path / 'robustness.json').read_text())[0]['leaks/left_out'] == 8


@pytest.mark.filterwarnings('ignore:In the stream')
def test_calibrate_counts_only_new_people(project, tmp_path):
    folder = write_takes(tmp_path / 'later', ['p1', 'p9'])
    shutil.copy(project / 'data/wave/p2_1.npy', folder / 'wave/renamed.npy')
    for person in 'p2', 'p9':
        (idle := tmp_path / 'idle' / person).mkdir(parents=True)
        np.save(idle / 'day.npy', np.random.default_rng(int(person[1])).normal(2, 0.2, (20, 40, 3)))
    command = ['calibrate', project / 'run/epoch_1.pth', folder, '--negatives', tmp_path / 'idle']
    command += ['--score-only', '--report', report := tmp_path / 'report.json']
    for flags, actions, seconds in ([], 4, 2), (['--allow-shared-groups'], 8, 4):
        assert main(list(map(str, [*command, *flags]))) == 0
        written = json.loads(report.read_text())
        assert written['chosen']['actions'] == actions
        assert written['chosen']['hours'] == pytest.approx(seconds / 3600)
        assert 'wave/renamed.npy' in written['leaks/left_out_videos']


def test_pre_training_on_scored_videos_is_reported_and_probes_keep_their_training_people(tmp_path):
    pre = quick_config(PRETRAIN, tmp_path / 'pre', train_cfg__max_epochs=1)
    pre.train_dataloader.dataset.update(split='all', groups=[1, 9])
    pre.test_dataloader.dataset.groups, pre.test_evaluator.query_groups = [1, 9, 10], [9, 10]
    metrics = train(pre).test()
    assert (metrics['probe/videos'], metrics['leaks/pretrained_on']) == (36, 18)
    start = str(Path(pre.work_dir, 'epoch_1.pth'))
    cfg = quick_config(FINETUNE, tmp_path / 'tuned', train_cfg__max_epochs=1, load_from=start)
    cfg.test_dataloader.dataset.groups = [9, 10]
    runner = train(cfg)
    metrics = runner.test()
    assert (metrics['accuracy/videos'], metrics['leaks/pretrained_on']) == (36, 18)
    assert 'WARNING - 18 of the 36' in log_of(runner)

    # Published weights of an earlier release say only which split they were trained on.
    published = older(tmp_path / 'tuned/epoch_1.pth', tmp_path, 'groups', 'settings')
    cfg.load_from = str(published)
    cfg.test_dataloader.dataset.update(split='all', groups=[2, 9])
    assert Runner.from_cfg(cfg).test()['leaks/left_out'] == 18
