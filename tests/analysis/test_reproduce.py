import json
import statistics
import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine.config import Config
from mmengine.evaluator import Evaluator

from fourdet.analysis.reproduce import tables as tables_module
from fourdet.analysis.reproduce.provenance import code_fingerprint, data_fingerprint
from fourdet.analysis.reproduce.tables import Results, Stage, read_tables
from fourdet.apis import init_model
from fourdet.cli import main
from fourdet.engine import Runner, load_config
from fourdet.engine.hooks import CheckpointHook
from fourdet.errors import FourdetError
from fourdet.registry import HEADS
from tests.helpers import FINETUNE, PRETRAIN, config_file, write_sdepth

SPREAD = {'type': 'SpreadFrames', 'num_frames': 2}
COLUMNS = {'Probe': 'probe/linear', 'Top-1': 'accuracy/top1'}


@pytest.fixture(scope='module')
def recipes(tmp_path_factory):
    options = {'default_hooks__preflight': None, 'test_dataloader__dataset__groups': [8, 9]}
    return (
        config_file(
            PRETRAIN, tmp_path_factory.mktemp('pre'), test_evaluator__query_groups=[9], **options
        ),
        config_file(
            FINETUNE,
            tmp_path_factory.mktemp('fine'),
            **{**options, 'test_dataloader__dataset__groups': [9]},
        ),
    )


def reproduce(folder, rows, *arguments, seeds=(0,)):
    tables = folder / 'tables.py'
    tables.write_text(f'tables = dict(t=dict(rows={rows}, columns={COLUMNS}, seeds={seeds}))')
    return main(['reproduce', 't', f'--tables={tables}', f'--work-dir={folder}', *arguments])


def records(folder):
    return list(map(json.loads, (folder / 'results.jsonl').read_text().splitlines()))


def last_weights(folder):
    (path,) = folder.glob('*/seed_0-*/epoch_2.pth')
    return torch.load(path)['state_dict']


@pytest.mark.slow
def test_rows_share_runs_and_start_from_the_stage_before(recipes, tmp_path, capsys, monkeypatch):
    pretrain, finetune = recipes
    rows = {'Probed': pretrain, 'Tuned | all': [pretrain, finetune]}
    assert reproduce(tmp_path, rows, seeds=(0, 1)) == 0
    printed, runs = capsys.readouterr().out, records(tmp_path)
    assert [(run['config'], run['seed']) for run in runs] == [
        (recipe, seed) for seed in (0, 1) for recipe in recipes
    ]
    assert all(run['commit'] and run['device'] and run['minutes'] > 0 for run in runs)
    assert runs[1]['after'] == runs[0]['digest']
    (note,) = tmp_path.glob(f'config-{runs[1]["digest"]}/seed_1-*/loaded_from')
    assert Path(note.read_text()).match(f'config-{runs[0]["digest"]}/seed_1-*/epoch_2.pth')
    assert len(printed.splitlines()) <= 10 * len(runs)
    top1 = [run['metrics']['accuracy/top1'] for run in runs[1::2]]
    line = printed.splitlines()[-1]
    assert line.startswith(r'| Tuned \| all | ')
    assert f'| {statistics.mean(top1):.1f} ± {statistics.stdev(top1):.1f} | 2 |' in line

    monkeypatch.setattr(Runner, 'from_cfg', None)  # Nothing is left to run.
    assert reproduce(tmp_path, rows, seeds=(0, 1)) == 0
    assert capsys.readouterr().out.splitlines()[-1] == line and records(tmp_path) == runs


def test_a_stopped_run_goes_on_to_the_same_weights(recipes, tmp_path, monkeypatch):
    whole, stopped = tmp_path / 'whole', tmp_path / 'stopped'
    whole.mkdir(), stopped.mkdir()
    rows, epochs = {'Row': recipes[1]}, []
    reproduce(whole, rows)

    def note_or_stop(hook, runner):
        epochs.append(runner.epoch)
        if epochs == [0, 1]:
            raise SystemExit(143)

    monkeypatch.setattr(CheckpointHook, 'before_train_epoch', note_or_stop)
    with pytest.raises(SystemExit):
        reproduce(stopped, rows)
    assert not (stopped / 'results.jsonl').exists()
    (seconds,) = stopped.glob('*/seed_0-*/seconds')
    seconds.write_text('600')
    reproduce(stopped, rows)
    assert epochs == [0, 1, 1] and 10 <= records(stopped)[0]['minutes'] < 15
    torch.testing.assert_close(last_weights(stopped), last_weights(whole), rtol=0, atol=0)


def test_extras_are_measured_without_changing_the_training(recipes, tmp_path, monkeypatch):
    plain, more = tmp_path / 'plain', tmp_path / 'more'
    plain.mkdir(), more.mkdir()
    reproduce(plain, {'Row': recipes[1]})
    # The first epoch gets a score that no other reaches, and each test seems to take an hour.
    evaluate, clock, calls = Evaluator.evaluate, time.process_time, []

    def lucky_first(evaluator, size):
        calls.append(size)
        return evaluate(evaluator, size) | ({'accuracy/top1': 101} if len(calls) == 1 else {})

    monkeypatch.setattr(Evaluator, 'evaluate', lucky_first)
    for name in 'process_time', 'monotonic':
        monkeypatch.setattr(time, name, lambda: clock() + 3600 * len(calls))
    extras = ['best_epoch', 'cost', 'robustness']
    reproduce(more, {'Row': {'config': recipes[1], 'extras': extras}})

    torch.testing.assert_close(last_weights(more), last_weights(plain), rtol=0, atol=0)
    (before,), (run,) = records(plain), records(more)
    scores = run['metrics']
    assert scores['accuracy/top1'] == before['metrics']['accuracy/top1']
    assert scores['accuracy/top1@best_epoch'] == 101 and run['minutes'] < 60
    model = init_model(next(more.glob('*/seed_0-*/epoch_2.pth')))
    assert scores['cost/parameters'] == sum(weight.numel() for weight in model.parameters())
    assert scores['cost/latency_ms'] > 0
    mean = scores.pop('robustness/mean')
    corrupted = [score for key, score in scores.items() if key.startswith('robustness/')]
    assert len(corrupted) == 7 and mean == pytest.approx(statistics.mean(corrupted))


def test_each_epoch_is_scored_as_the_final_test_is(tmp_path):
    # The average stays at the first step's weights, so it scores unlike the trained weights.
    recipe = config_file(
        PRETRAIN,
        tmp_path,
        default_hooks__preflight=None,
        test_dataloader__dataset__groups=[8, 9],
        test_evaluator__query_groups=[9],
        custom_hooks=[*load_config(PRETRAIN).custom_hooks, {'type': 'EMAHook', 'momentum': 1e-9}],
        optim_wrapper__optimizer__lr=0.05,
    )
    reproduce(tmp_path, {'Row': {'config': recipe, 'extras': ['best_epoch']}})
    (run,), (path,) = records(tmp_path), tmp_path.glob('*/seed_0-*/test_scores_by_epoch.json')
    first, last = json.loads(path.read_text())
    final = {key: score for key, score in run['metrics'].items() if '@' not in key}
    assert last == pytest.approx(final, rel=1e-3)
    assert first['probe/linear'] == last['probe/linear']


def test_an_unknown_extra_is_named():
    with pytest.raises(FourdetError, match='speed'):
        Stage('p4transformer/p4t-tiny_msr', extras=['speed'])


def test_compared_models_get_the_same_clips_and_epochs():
    rows = read_tables()['comparison'].rows
    settings = defaultdict(list)
    for label, (stage,) in rows.items():
        cfg = stage.load()
        train = cfg.train_dataloader
        shared = train.batch_size, train.dataset, cfg.test_dataloader, cfg.train_cfg
        settings[label.partition(':')[0]].append(shared)
        assert cfg.model.head.num_classes == {'MSRAction3D': 20, 'SHREC17': 28}[train.dataset.type]
    assert [len(own) for own in settings.values()] == [7, 7]
    assert all(each == own[0] for own in settings.values() for each in own)


def test_recipes_that_borrow_the_comparisons_weights_train_in_the_same_way():
    for trained, tested in read_tables()['baselines'].rows.values():
        ours, own = trained.load(), tested.load()
        for key in 'model', 'train_dataloader', 'train_cfg', 'optim_wrapper', 'param_scheduler':
            assert ours[key] == own[key]


def test_a_plot_has_a_chart_for_each_dataset(tmp_path, monkeypatch):
    table, results, drawn = read_tables()['comparison'], Results(tmp_path / 'results.jsonl'), []
    assert not results.draw(table, tmp_path / 'plot.png')
    for label, seed, score in ('MSR-Action3D: PPTr', 0, 80), ('MSR-Action3D: PPTr', 1, 90):
        run = {'digest': table.rows[label][0].digest, 'seed': seed, 'minutes': 5}
        results.add(run | {'metrics': {'accuracy/top1': score, 'cost/latency_ms': 4 + seed}})
    assert results.draw(table, tmp_path / 'plot.png') and (tmp_path / 'plot.png').exists()
    monkeypatch.setattr(tables_module, 'plot_costs', lambda panels, *_: drawn.append(panels))
    results.draw(table, tmp_path / 'plot.png')
    assert drawn == [{'MSR-Action3D': {'PPTr': (4.5, 85, pytest.approx(50**0.5))}}]


def test_deleted_weights_are_trained_again_for_a_later_stage(recipes, tmp_path):
    finetune = recipes[1]
    reproduce(tmp_path, {'Row': finetune})
    for checkpoint in tmp_path.glob('*/seed_0-*/*.pth'):
        checkpoint.unlink()
    reproduce(tmp_path, {'Row': [finetune, {'config': finetune, 'train': False}]})
    trained, tested = records(tmp_path)
    assert tested['metrics'] == trained['metrics'] and tested['minutes'] == 0


def test_changed_code_is_marked_and_measured_again(recipes, tmp_path, capsys, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, 'lab_plugin', raising=False)
    (tmp_path / 'lab_plugin.py').write_text('from lab_constants import RATE')
    (tmp_path / 'lab_constants.py').write_text('RATE = 1')
    options = {'custom_imports.imports': ['lab_plugin']}
    rows = {'Row': {'config': recipes[1], 'train': False, 'options': options}}

    def printed(*flags):
        assert reproduce(tmp_path, rows, *flags) == 0
        return capsys.readouterr().out

    assert '†' not in printed() + printed() + printed('--show') and len(records(tmp_path)) == 1
    (tmp_path / 'lab_constants.py').write_text('RATE = 2')
    assert '| Row † |' in printed('--show') and len(records(tmp_path)) == 1
    assert '†' not in printed() and len(records(tmp_path)) == 2


def test_a_class_from_a_notebook_is_fingerprinted_by_its_methods(monkeypatch):
    fingerprints = []
    for factor in (2, 2, 3):
        cell = {'__name__': 'notebook'}
        exec(f'class Scaled:\n    def forward(self, x): return {factor} * x', cell)
        monkeypatch.setitem(HEADS.module_dict, 'Scaled', cell['Scaled'])
        fingerprints.append(code_fingerprint(Config(dict(model=dict(type='Scaled')))))
    assert fingerprints[0] == fingerprints[1] != fingerprints[2]


def test_changed_data_makes_a_result_stale(tmp_path):
    def fingerprint():
        dataset = dict(type='MSRAction3D', data_root=tmp_path, pipeline=[dict(SPREAD)])
        return data_fingerprint(Config(dict(train_dataloader=dict(dataset=dataset))))

    write_sdepth(tmp_path / 'a01_s01_e01_sdepth.bin', np.ones((2, 4, 4), int))
    seen = [fingerprint(), fingerprint()]
    write_sdepth(tmp_path / 'a01_s01_e01_sdepth.bin', np.ones((3, 4, 4), int))
    seen.append(fingerprint())
    write_sdepth(tmp_path / 'a02_s01_e01_sdepth.bin', np.ones((3, 4, 4), int))
    assert seen[0] == seen[1] and len({*seen, fingerprint()}) == 3


def test_only_settings_that_decide_a_score_make_a_new_run():
    plain = Stage(FINETUNE)
    assert Stage(FINETUNE, {'default_hooks.logger.interval': 7}).digest == plain.digest
    others = [
        Stage(FINETUNE, {'optim_wrapper.optimizer.lr': 0.5}),
        Stage(FINETUNE, {'auto_scale_lr.enable': True}),
        Stage(FINETUNE, {'freeze': ['embedder']}),
        Stage(FINETUNE, {'auxiliary.heads.spread.type': 'TokenSpreadHead'}),
        Stage(FINETUNE, {'default_hooks.setup_check.score_training_data': True}),
        Stage(FINETUNE, train=False),
        Stage(FINETUNE, previous=Stage(PRETRAIN)),
        Stage(FINETUNE, previous=Stage(PRETRAIN, {'model.mask.ratio': 0.5})),
    ]
    assert len({stage.digest for stage in [plain, *others]}) == 9


@pytest.mark.parametrize('key', ['load_from', 'auxiliary.teacher'])
@pytest.mark.parametrize('name', ['epoch_1.pth', '.'])
def test_other_weights_under_the_same_path_make_a_new_run(tmp_path, key, name):
    weights, digests = tmp_path / 'epoch_1.pth', set()
    for content in ('old', 'new', 'new'):
        weights.write_text(content)
        digests.add(Stage(FINETUNE, {key: str(tmp_path / name)}).digest)
    assert len(digests) == 2


def test_seeds_are_a_list(tmp_path, capsys):
    assert reproduce(tmp_path, {'Row': FINETUNE}, seeds=3) == 1
    assert '[0, 1, 2]' in capsys.readouterr().err


@pytest.mark.parametrize(
    ('rows', 'arguments', 'message'),
    [
        ({'A': FINETUNE, 'B': 'demo/none'}, [], 'demo/none'),
        ({'A': {'config': FINETUNE, 'options': {'model.haed': 1}}}, [], 'haed'),
        ({'A': {'recipe': FINETUNE}}, [], "'recipe'"),
        ({'A': []}, [], "'A'"),
        ({'A': FINETUNE}, ['--rows', 'B'], "--rows 'B'"),
    ],
)
def test_mistakes_show_before_any_run(tmp_path, capsys, rows, arguments, message):
    assert reproduce(tmp_path, rows, *arguments) == 1
    assert message in capsys.readouterr().err and not list(tmp_path.glob('*/seed_*'))


def test_results_as_an_editor_saves_them(tmp_path):
    stage, results = Stage(FINETUNE), Results(tmp_path / 'results.jsonl')
    run = {'digest': stage.digest, 'seed': 0, 'minutes': 1.0, 'metrics': {'a': 2.0}}
    results.path.write_text('\r\n' + json.dumps(run), encoding='utf-8-sig')
    results.add({**run, 'seed': '1', 'minutes': 3.0, 'metrics': {'a': '2'}})
    assert (results.minutes(stage, [0]), results.minutes(stage, [0, 1])) == ('1.0', '1.0–3.0')
    assert results.scores([stage], 'a', [0, 1, 2]) == [2.0, 2.0]
    results.path.write_text(json.dumps(run) + '\n{"digest": ')
    with pytest.raises(FourdetError, match=r'Line 2 of .*results\.jsonl'):
        results.find(stage, [0])


def test_a_score_that_is_not_a_number_is_stored_as_valid_json(tmp_path):
    stage, results = Stage(FINETUNE), Results(tmp_path / 'results.jsonl')
    results.add({'digest': stage.digest, 'seed': 0, 'minutes': 1, 'metrics': {'a': np.nan}})
    assert records(tmp_path)[0]['metrics'] == {'a': None}
    assert np.isnan(results.scores([stage], 'a', [0])).tolist() == [True]


def test_a_column_that_no_run_has_is_named(tmp_path):
    run = {'digest': Stage(FINETUNE).digest, 'seed': 0, 'minutes': 1}
    Results(tmp_path / 'results.jsonl').add({**run, 'metrics': {'accuracy/top1': 50}})
    with pytest.warns(UserWarning, match='probe/linear.*accuracy/top1'):
        assert reproduce(tmp_path, {'Row': FINETUNE}, '--show') == 0


def test_a_folder_as_the_results_file_shows_before_any_run(tmp_path, capsys):
    assert reproduce(tmp_path, {'Row': FINETUNE}, f'--results={tmp_path}') == 1
    assert 'directory' in capsys.readouterr().err and not list(tmp_path.glob('*/seed_*'))


def test_shipped_tables_name_recipes_and_options_that_exist():
    stages = [s for table in read_tables().values() for row in table.rows.values() for s in row]
    assert len(stages) > 10 and all(stage.digest for stage in stages)
