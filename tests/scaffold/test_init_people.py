"""When `fourdet init` starts from `people`, and in which axes, on synthetic recordings."""

import re
from pathlib import Path

import numpy as np
import pytest

from fourdet.apis import Inferencer, init_model
from fourdet.engine import load_config
from tests.config.readability import broken_rules
from tests.helpers import assert_same_weights, train
from tests.scaffold.folders import init, splits
from tests.simulated import CONVENTIONS, recording

ROS, FROM_ROS = CONVENTIONS['ros']
ONE_STEP = {
    'train_cfg.max_epochs': 1,
    'train_dataloader.sampler.steps_per_epoch': 1,
    'train_dataloader.batch_size': 4,
    'default_hooks.preflight': None,
}


def write(change=lambda x: x, actions=4, people=3, make=recording, name='{action}/p{person}.npy'):
    for action in range(actions):
        for person in range(people):
            path = Path('my data', name.format(action='abcdefgh'[action], person=person))
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(path, change(make(action, person)))


def test_a_measured_gain_starts_from_people_and_none_says_no(capsys):
    write(actions=8, people=7)
    assert init().load_from == 'people'
    assert re.search(r'people.* \d+%.* \d+%.*--pretrained none', capsys.readouterr().out)
    cfg = init('--pretrained', 'none')
    assert cfg.get('load_from') is None and cfg.model.backbone.type == 'P4Transformer'


def test_data_that_needs_no_encoder_keeps_its_axes_and_random_weights(capsys):
    write(lambda x: x @ ROS.T, people=12, make=lambda action, person: recording(action, 0, person))
    cfg = init()
    assert cfg.get('load_from') is None and 'axes' not in cfg.recordings.reader
    assert re.search(r'untrained\D* 100%', capsys.readouterr().out)


@pytest.mark.parametrize(
    ('change', 'flags', 'reason'),
    [
        (lambda x: x[:, :30], [], 'sparse'),
        (lambda x: np.dstack([x, x[..., 0]]), [], 'no channels'),
        (
            lambda x: np.random.default_rng(x.view('u4').sum()).normal(size=x.shape),
            [],
            'one person',
        ),
        (lambda x: x, ['--axes=x,-y,-z'], '--axes x,y,z'),
    ],
)
def test_other_data_starts_from_random_weights(change, flags, reason, capsys):
    write(change)
    assert init(*flags).get('load_from') is None
    assert reason in capsys.readouterr().out


def test_colours_are_left_out_unless_they_are_asked_for():
    write(lambda x: np.dstack([x, x]))
    columns = '--columns', 'x,y,z,red,green,blue'
    cfg = init(*columns)
    assert cfg.load_from == 'people' and 'features' not in splits(cfg)['train'][0]
    assert init(*columns, '--channels', 'red,green,blue').get('load_from') is None


@pytest.mark.parametrize('convention', CONVENTIONS)
@pytest.mark.parametrize('origin', [(0, 0, 0), (0, 1, 3), (-2, 1, 8)])
def test_the_axes_are_found_wherever_the_origin_is(convention, origin, capsys):
    matrix, axes = CONVENTIONS[convention]
    write(lambda x: 1000 * (x - origin) @ matrix.T, actions=6)
    cfg = init()
    assert (cfg.load_from, cfg.recordings.reader.axes) == ('people', axes)
    printed = capsys.readouterr().out
    assert 'too few videos' in printed and ','.join(axes) in printed


def test_bounds_keep_the_same_points_in_the_new_axes():
    write(lambda x: x @ ROS.T)
    bounds = '--bounds=0.5,9,-3,0.2,-0.8,2'
    turned, plain = (splits(init(bounds, *more))['test'] for more in ([], ['--pretrained', 'none']))
    assert turned.reader.axes == FROM_ROS
    np.testing.assert_array_equal(turned.load_video(0).points, plain.load_video(0).points @ ROS)


def test_the_users_axes_win(capsys):
    write(lambda x: x * [1, -1, 1])
    cfg = init('--axes=x,-y,z')  # A mirror image, which `init` never chooses.
    assert (cfg.load_from, cfg.recordings.reader.axes) == ('people', ['x', '-y', 'z'])
    cfg = init('--axes=z,x,y', '--pretrained', 'people')
    assert (cfg.load_from, cfg.recordings.reader.axes) == ('people', ['z', 'x', 'y'])
    assert 'Warning: --axes z,x,y' in capsys.readouterr().out


def test_a_second_stage_and_then_a_classifier_take_raw_files_in_any_unit():
    write(lambda x: x @ ROS.T, name='{action}{person}.npy')
    cfg = init()
    assert (cfg.load_from, cfg.model.type) == ('people', 'MaskedPretrainer')
    assert broken_rules('my.py') == []
    train(load_config('my.py', {**ONE_STEP, 'work_dir': 'adapted'}))
    Path('my data').rename('unlabelled')

    write(lambda x: x @ ROS.T, people=5)
    cfg = init('--pretrained', 'adapted')
    assert cfg.recordings.reader.axes == FROM_ROS and cfg.model.mask is None
    assert broken_rules('my.py') == []
    frozen = {**ONE_STEP, 'work_dir': 'tuned', 'model.freeze_encoder': True}
    tuned = train(load_config('my.py', frozen)).model
    assert_same_weights(tuned.backbone.state_dict(), init_model('adapted').backbone.state_dict())

    inferencer, raw = Inferencer('tuned'), recording() @ ROS.T
    first, *others = inferencer([raw, 1000 * raw, 3.28 * raw - [20, 5, 0]])
    for other in others:
        assert other.keys() == first.keys() and 'warnings' not in other
        np.testing.assert_allclose(other['pred_scores'], first['pred_scores'], atol=0.01)
    with pytest.warns(UserWarning, match='other axes'):
        assert 'refused' in inferencer(recording())[0]


def test_a_second_stage_trains_on_sparse_frames_if_asked_to():
    write(lambda x: x[:, :60], name='{action}{person}.npy')
    assert init('--pretrained', 'people').model.heads.keys() == {'agreement'}
    assert train(load_config('my.py', {**ONE_STEP, 'work_dir': 'adapted'})).iter == 1


def test_only_a_classifier_of_dense_frames_on_people_follows_the_motion():
    def shares(cfg):
        loaders = cfg.train_dataloader, cfg.test_dataloader
        return [loader.dataset.pipeline[0].get('follow_motion') for loader in loaders]

    write()
    cfg = init()
    assert shares(cfg) == [0.8, 0.8] and cfg.train_pipeline[0].trim == 0.12
    assert splits(cfg)['test'].frame_sampler.follow_motion == 0.8 and broken_rules('my.py') == []
    for flags in ['--pretrained', 'none'], ['--pretrained', 'uni4d_msr'], ['--task', 'pretraining']:
        assert shares(init(*flags)) == [None, None]
    write(lambda x: x[:, :60])
    assert shares(init('--pretrained', 'people')) == [None, None]


def test_false_alarms_are_mined_within_the_short_schedule():
    write(people=5)
    Path('idle').mkdir()
    for person in range(5):
        np.save(f'idle/p{person}.npy', recording(7, person))
    cfg = init('--pretrained', 'people', '--negatives', 'idle')
    (mining,) = cfg.custom_hooks
    assert mining.begin + mining.interval < cfg.train_cfg.max_epochs
