"""A classifier finds its actions in continuous motion. All recordings are synthetic."""

import json
from unittest.mock import Mock

import numpy as np
import pytest

from fourdet.checkpoint import read_checkpoint
from fourdet.cli import main
from fourdet.datasets import Recordings
from fourdet.engine import load_config
from fourdet.engine.hooks.familiar import _longest_hold
from fourdet.errors import FourdetError
from fourdet.registry import DATASETS
from fourdet.runtime import Inferencer, StreamingRecognizer
from fourdet.runtime.streaming.windows import RatedWindow, WindowContest
from fourdet.transforms import SpreadFrames
from tests.runtime.models import FPS
from tests.runtime.test_stream import edited, events

pytestmark = pytest.mark.filterwarnings('ignore::fourdet.runtime.screening.InputWarning')
PLACES = {'left': -0.3, 'middle': 0.0, 'right': 0.3}


def reaches(names, seed):
    """A hand that never rests: it dwells in each box, and fidgets near the body in between."""
    rng, frames, truth = np.random.default_rng(seed), [], []

    def hand(x, y, spread):
        frames.append(rng.normal([x, y, 0], spread, (rng.integers(17, 24), 3)))

    for name in names:
        for _ in range(rng.integers(4, 8)):
            hand(rng.uniform(-0.3, 0.3), 0.9, 0.05)
        start = len(frames)
        for _ in range(rng.integers(6, 9)):
            hand(PLACES[name], 0.5, 0.02)
        truth.append((name, start / FPS, len(frames) / FPS))
    return frames, truth


def write(path, frames):
    numbers = np.arange(len(frames)).repeat(list(map(len, frames)))
    np.savez(path, points=np.concatenate(frames), frame=numbers)
    return str(path)


def names_at(found, truth):
    """The classes of the events that overlap each true reach."""
    return [
        [x['pred_class'] for x in found if x['start'] < end - 0.05 and x['end'] > start + 0.05]
        for _, start, end in truth
    ]


@pytest.fixture(scope='module')
def model(tmp_path_factory):
    """`init`'s config, trained briefly on reaches to the left and to the right."""
    folder, rows = tmp_path_factory.mktemp('reaches'), ['path,label,start,end']
    (data := folder / 'data').mkdir()
    for seed in range(3):
        frames, truth = reaches(['left', 'right', 'right', 'left'] * 6, seed)
        write(data / f'log{seed}.npz', frames)
        rows += [f'log{seed}.npz,{name},{start},{end}' for name, start, end in truth]
    (data / 'manifest.csv').write_text('\n'.join(rows))
    config, run = str(folder / 'reaches.py'), str(folder / 'run')
    assert (
        main(['init', str(data), '--task', 'classification', '--fps', '10', '--out', config]) == 0
    )
    shorter = ['--cfg-options', 'train_cfg.max_epochs=2']
    assert main(['train', config, '--work-dir', run, *shorter]) == 0
    return folder / 'run/epoch_2.pth'


def test_each_reach_is_one_event_and_an_untaught_one_is_unknown(model):
    names = ['left', 'right', 'right', 'middle', 'left', 'middle', 'right', 'left']
    frames, truth = reaches(names, seed=9)
    recognizer = StreamingRecognizer(model)
    found = list(recognizer.replay(recognizer.inferencer.reader.read(frames)))
    assert names_at(found, truth) == [['unknown' if x == 'middle' else x] for x in names]
    assert len(found) == len(names)
    assert {x['pred_label'] for x in found if 'nearest_class' in x} == {-1}
    assert all(x['given_at'] - x['end'] <= 1 for x in found[:-1])


def test_infer_and_live_give_the_events_of_the_stream(model, tmp_path, capsys):
    frames, _ = reaches(['left', 'middle', 'right', 'left'], seed=10)
    keys = 'start', 'end', 'start_frame', 'end_frame', 'pred_class', 'pred_label'
    path = write(tmp_path / 'log.npz', frames)
    (result,) = Inferencer(model)(path)
    capsys.readouterr()
    assert main(['live', str(model), path, '--source-options', 'speed=inf']) == 0
    printed = list(map(json.loads, capsys.readouterr().out.splitlines()))
    offline, live, streamed = (
        [[event[key] for key in keys] for event in some]
        for some in (result['segments'], printed, events(StreamingRecognizer(model), frames))
    )
    assert offline == live == streamed and len(streamed) == 4


def test_a_stream_in_another_unit_gives_the_same_events(model):
    frames, _ = reaches(['left', 'right', 'middle', 'left', 'right'], seed=12)
    metres, millimetres = (
        events(StreamingRecognizer(model), [frame * scale for frame in frames])
        for scale in (1, 1000)
    )
    # The first action shows the unit.
    assert [x['pred_class'] for x in millimetres][-4:] == [x['pred_class'] for x in metres][1:]


def test_enrolment_needs_no_recordings_of_the_known_classes(model, tmp_path):
    assert len(read_checkpoint(model).spec.known_features) >= 50
    for seed in range(5):
        frames, ((_, start, _),) = reaches(['middle'], seed=20 + seed)
        write(tmp_path / f'{seed}.npz', frames[round(start * FPS) :])
    out = str(tmp_path / 'three.pth')
    assert main(['enroll', str(model), str(tmp_path), '--name', 'middle', '--out', out]) == 0
    names = ['left', 'middle', 'right', 'middle', 'right', 'left']
    frames, truth = reaches(names, seed=9)
    found = events(StreamingRecognizer(out), frames)
    assert names_at(found, truth) == [[name] for name in names]


def test_an_interrupted_measurement_is_completed_by_resuming(model, tmp_path, monkeypatch, capsys):
    """The second dataset of this mixture has the only reaches to the right."""
    cfg = load_config(model.parents[1] / 'reaches.py')
    parts = []
    for name in 'left', 'right':
        rows = (model.parents[1] / 'data/manifest.csv').read_text().splitlines()
        manifest = tmp_path / f'{name}.csv'
        manifest.write_text('\n'.join([rows[0], *(row for row in rows if f',{name},' in row)]))
        parts.append({**cfg.train_dataloader.dataset, 'manifest': str(manifest)})
    cfg.train_dataloader.dataset = {'type': 'ConcatDataset', 'datasets': parts}
    cfg.merge_from_dict({'train_cfg.max_epochs': 1, 'train_dataloader.sampler.steps_per_epoch': 2})
    cfg.dump(config := str(tmp_path / 'mixed.py'))
    command = ['train', config, '--work-dir', str(tmp_path / 'run')]
    with monkeypatch.context() as patch:
        patch.setattr(
            'fourdet.engine.hooks.familiar._complete', Mock(side_effect=KeyboardInterrupt)
        )
        with pytest.raises(SystemExit):
            main(command)
    assert '--resume' in ''.join(capsys.readouterr())
    assert read_checkpoint(tmp_path / 'run/epoch_1.pth').spec.familiar is None
    assert main([*command, '--resume']) == 0
    familiar = read_checkpoint(tmp_path / 'run/epoch_1.pth').spec.familiar
    assert familiar.covers('left') and familiar.covers('right')


def test_one_action_is_classified_whole(model):
    frames, ((_, start, _),) = reaches(['right'], seed=11)
    (result,) = Inferencer(model)(frames[round(start * FPS) :])
    assert result['pred_class'] == 'right' and not result.keys() & {'segments', 'unknown'}
    frames, ((_, start, _),) = reaches(['middle'], seed=11)
    assert Inferencer(model)(frames[round(start * FPS) :])[0]['unknown']


def test_infer_says_which_part_of_a_long_recording_it_left_out(model):
    good, _ = reaches(['left', 'right'] * 5, seed=13)
    bad = [frame * 4 for frame in reaches(['left', 'right'] * 9, seed=14)[0]]
    (result,) = Inferencer(model)(good + bad)
    assert len(result['segments']) >= 10 and '--scale' in ' '.join(result['warnings'])


def test_a_pose_that_is_held_in_training_lengthens_the_pause(model, tmp_path):
    heights = [*np.linspace(0, 1, 8), *[1] * 18, *np.linspace(1, 0, 8)]
    joints = np.random.default_rng(0).normal(0, 0.1, (20, 3))
    (tmp_path / 'raise').mkdir()
    np.save(tmp_path / 'raise/take.npy', [joints + [0, height, 0] for height in heights])
    takes = Recordings([SpreadFrames(4)], 'all', tmp_path, classes=['raise'], reader={'fps': FPS})
    durations = {'short': 3, 'typical': 3.4, 'long': 4, 'hold': _longest_hold(takes)}
    assert 1.8 < StreamingRecognizer(edited(model, tmp_path, durations=durations)).pause < 2.5
    assert StreamingRecognizer(model).pause == 0.8


def test_motion_without_any_action_gives_no_events_and_keeps_few_frames(model):
    rng, recognizer = np.random.default_rng(0), StreamingRecognizer(model, max_seconds=2)
    fidgeting = [rng.normal([rng.uniform(-0.3, 0.3), 0.9, 0], 0.05, (20, 3)) for _ in range(80)]
    assert not any(recognizer.push(frame)['final'] for frame in fidgeting)
    assert len(recognizer._policy.frames) <= 3 * FPS


@pytest.mark.parametrize(
    'damage',
    [
        {'durations': {'short': 2, 'typical': 1, 'long': 3}},
        {'familiar': {'measures': {'place': {'centers': {'left': [0]}, 'spreads': {}}}}},
    ],
)
def test_damaged_knowledge_of_the_actions_is_refused(model, tmp_path, damage):
    with pytest.raises(FourdetError, match=f'edited.pth.*{next(iter(damage))}'):
        Inferencer(edited(model, tmp_path, **damage))


def settled(*windows, **when):
    contest = WindowContest()
    for start, end, rank, label in windows:
        contest.add(RatedWindow(start, end, rank, {'pred_label': label}))
    return [(x.start, x.end) for x in contest.settle(**{'until': np.inf} | when)]


def test_a_beaten_window_does_not_rule_out_its_other_neighbour():
    assert settled((0, 1, 0.6, 0), (0.5, 1.5, 0.7, 0), (1.2, 2, 0.9, 0)) == [(0, 1), (1.2, 2)]


def test_a_slow_action_is_not_split_into_two_quick_ones():
    assert settled((0, 0.4, 0.9, 0), (0.5, 0.9, 0.9, 0), (0, 0.9, 0.87, 0)) == [(0, 0.9)]
    assert len(settled((0, 0.4, 0.9, 0), (0.5, 0.9, 0.9, 0), (0, 0.9, 0.6, 0))) == 2


def test_only_different_classes_may_overlap_a_little():
    assert settled((0, 1, 0.9, 0), (0.9, 2, 0.8, 1)) == [(0, 1), (0.9, 2)]
    assert settled((0, 1, 0.9, 0), (0.9, 2, 0.8, 0)) == [(0, 1)]


def test_a_window_waits_while_a_better_one_is_too_recent():
    assert settled((0, 1, 0.6, 0), (0, 2, 0.9, 0), until=1.5) == []


def test_init_holds_out_the_ends_of_recordings_that_each_have_a_class_of_their_own(tmp_path):
    rows = ['path,label,start,end']
    for seed, name in enumerate(PLACES):
        frames, truth = reaches([name] * 10 + ['left'], seed)
        write(tmp_path / f'log{seed}.npz', frames)
        own = [(f'box{seed}', *times) for _, *times in truth[:-1]] + [('shared', *truth[-1][1:])]
        rows += [f'log{seed}.npz,{label},{start},{end}' for label, start, end in own]
    (tmp_path / 'manifest.csv').write_text('\n'.join(rows))
    config = tmp_path / 'my.py'
    assert (
        main(
            ['init', str(tmp_path), '--task', 'classification', '--fps', '10', '--out', str(config)]
        )
        == 0
    )
    cfg = load_config(config)
    trained, tested = (DATASETS.build(cfg[f'{x}_dataloader'].dataset) for x in ('train', 'test'))
    assert sorted(info.label for info in tested.videos) == [0, 0, 1, 1, 2, 2]
    for info in tested.videos:
        assert all(x.part < info.part for x in trained.videos if x.label == info.label)
