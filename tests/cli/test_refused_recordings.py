"""What `calibrate` and `embed` do with recordings that a model refuses, on synthetic figures."""

from pathlib import Path

import numpy as np
import pytest

from fourdet.cli import main
from tests.runtime.models import make_model, write_recording
from tests.runtime.test_refusals import ROS, figure, profile_of, saved

pytestmark = pytest.mark.filterwarnings('ignore::fourdet.runtime.screening.InputWarning')
INCHES, PAUSE = 25.4 * np.eye(3), [np.empty((0, 4))] * 20


@pytest.fixture(scope='module')
def models(tmp_path_factory):
    ranges, models = profile_of(30).ranges, {}
    for task in 'classification', 'action-segmentation':
        models[task] = saved(make_model(task, tmp_path_factory.mktemp('model')), 'a.pth', ranges)
    bounds = [-4, 4, -3, 3, 4, 10]
    return models | {'bounded': saved(models['classification'], 'b.pth', ranges, bounds=bounds)}


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def calibrate(model, labelled, idle, *flags):
    Path('val/a').mkdir(parents=True, exist_ok=True)
    write_recording(Path('val/a/take.csv'), labelled)
    write_recording(Path('idle.csv'), idle)
    return main(['calibrate', str(model), 'val', '--negatives', 'idle.csv', *flags])


@pytest.mark.parametrize(
    ('model', 'matrix'),
    [
        ('classification', INCHES),
        ('classification', ROS),
        ('action-segmentation', INCHES),
        ('bounded', 1000 * np.eye(3)),
    ],
)
def test_refused_negatives_are_no_clean_hours(models, model, matrix, capsys):
    flags = '--false-alarms=1e6', '--out=tuned.pth'
    assert calibrate(models[model], figure(0), figure(1, matrix), *flags) == 1
    assert 'idle.csv' in capsys.readouterr().err and not Path('tuned.pth').exists()


def test_a_refused_action_is_named_unless_the_user_insists(models, capsys):
    arguments = models['classification'], figure(0, INCHES), figure(1), '--score-only'
    assert calibrate(*arguments) == 1 and 'take.csv' in capsys.readouterr().err
    assert calibrate(*arguments, '--insist') == 0


@pytest.mark.parametrize(('wrong', 'status'), [(1, 0), (3, 1)])
def test_only_a_few_stretches_may_be_refused(models, wrong, status):
    idle = [x for n in range(8) for x in figure(n + 1, INCHES if n < wrong else None) + PAUSE]
    assert calibrate(models['classification'], figure(0), idle, '--score-only') == status


def test_an_npy_keeps_a_row_for_each_input(models):
    for name, frames in ('a', figure(0)), ('wrong', figure(1, ROS)), ('b', figure(2)):
        write_recording(Path(f'{name}.csv'), frames)
    Path('broken.npy').write_text('no array')
    embed = ['embed', str(models['classification'])]
    assert main([*embed, 'a.csv', 'b.csv', '--out=sound.npy']) == 0
    inputs = ['absent.csv', 'a.csv', 'wrong.csv', 'b.csv', 'a.csv', 'broken.npy']
    assert main([*embed, *inputs, '--out=all.npy']) == 1
    a, b = np.load('sound.npy')
    np.testing.assert_array_equal(np.load('all.npy'), [a * np.nan, a, a * np.nan, b, a, a * np.nan])
