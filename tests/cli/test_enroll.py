"""`fourdet enroll` with an untrained encoder, on synthetic radar frames."""

import re
import shutil

import numpy as np
import pytest
import torch

from fourdet.analysis.calibration import write_calibrated
from fourdet.analysis.enrollment.examples import faded, read_others, strength_column
from fourdet.analysis.enrollment.fit import discriminant_row, with_ones
from fourdet.apis import Inferencer, StreamingRecognizer
from fourdet.apis.checkpoints import publish_checkpoint
from fourdet.checkpoint import read_contents
from fourdet.cli import main
from fourdet.datasets.catalog import Entry
from fourdet.errors import FourdetError
from fourdet.io import Video
from fourdet.spec.calibration import Calibration
from tests.runtime.models import make_model, write_recording
from tests.runtime.test_stream import events
from tests.runtime.test_stream_faults import EMPTY, gestures

pytestmark = pytest.mark.filterwarnings('ignore:In the stream', 'ignore:In array')
IDLE = gestures(6, seed=1)


def action(seed, heat=0.0, size=1.0):
    return [frame * [size, 1, 1, 1] + [0, 0, 0, heat] for frame in gestures(1, seed)[20:32]]


def hot(seed):
    return action(seed, heat=2, size=3)


@pytest.fixture(scope='module')
def folder(tmp_path_factory):
    """Its model has the classes 'a' and 'no action', and takes cold motion for the second."""
    folder = tmp_path_factory.mktemp('enroll')
    stored = read_contents(model := make_model('classification', folder))
    (answer,) = Inferencer(model)(action(0))
    stored['meta']['classes'] = ['no action', 'a'][:: -1 if answer['pred_label'] else 1]
    torch.save(stored, model)
    for name in 'examples/wave', 'idle', 'others':
        (folder / name).mkdir(parents=True)
    for seed in range(5):
        write_recording(folder / f'examples/wave/{seed}.csv', [EMPTY] * 3 + hot(seed))
        write_recording(folder / f'others/{seed}.csv', action(seed, heat=-2))
    write_recording(folder / 'idle/room.csv', IDLE)
    write_recording(folder / 'idle/empty.csv', [EMPTY] * 30)
    return folder


@pytest.fixture(autouse=True)
def in_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


@pytest.fixture(scope='module')
def enrolled(folder):
    model, before = folder / 'tuned.pth', Calibration(0.6, 0.01, 0.45, 2, 1, 3.0)
    write_calibrated(folder / 'model.pth', before, model)
    more = ['--negatives', folder / 'idle', '--keep', folder / 'others']
    arguments = ['enroll', model, folder / 'examples', *more, '--out', folder / 'new.pth']
    assert main(list(map(str, arguments))) == 0
    return folder / 'new.pth'


def test_unseen_examples_get_the_new_class_and_others_keep_their_answers(enrolled):
    old, new = Inferencer('model.pth'), Inferencer(enrolled)
    assert new.spec.classes == [*old.spec.classes, 'wave']
    assert {x['pred_class'] for x in new([hot(seed) for seed in range(10, 16)])} == {'wave'}
    others = [action(seed, heat) for seed in range(10, 13) for heat in (0, -2)]
    assert [x['pred_class'] for x in new(others)] == [x['pred_class'] for x in old(others)]
    before, after = (read_contents(path)['state_dict'] for path in ('model.pth', enrolled))
    assert all(
        torch.equal(x, after[key][:2] if 'logits' in key else after[key])
        for key, x in before.items()
    )


def test_it_streams_only_with_a_new_threshold(enrolled, tmp_path, capsys):
    with pytest.raises(FourdetError, match='fourdet calibrate'):
        StreamingRecognizer(enrolled)
    stream = StreamingRecognizer(enrolled, min_score=0.6)
    spec = stream.inferencer.spec
    assert stream.pause == 0.45 and spec.from_json(spec.to_json()).calibration == spec.calibration
    found = events(stream, gestures(4, seed=20) + hot(21) + [EMPTY] * 20)
    assert [event['pred_class'] for event in found] == ['wave']
    (tmp_path / 'new/wave').mkdir(parents=True)
    for seed in range(3, 9):  # Two of them were examples.
        write_recording(tmp_path / f'new/wave/{seed}.csv', [EMPTY] * 3 + hot(seed))
    write_recording(tmp_path / 'idle.csv', gestures(6, seed=50))
    command = ['calibrate', str(enrolled), str(tmp_path / 'new'), '--false-alarms', '600']
    assert main([*command, '--negatives', 'idle']) == 1
    assert 'room.csv' in capsys.readouterr().err
    out = str(tmp_path / 'tuned.pth')
    assert main([*command, '--negatives', str(tmp_path / 'idle.csv'), '--out', out]) == 0
    assert '4 of 4 actions found' in capsys.readouterr().out
    assert StreamingRecognizer(out).pause == 0.45


def test_calibration_leaves_features_by_which_new_classes_need_no_other_recordings(tmp_path):
    pause, others = [EMPTY] * 12, [action(seed, heat=-(seed % 3)) for seed in range(30, 90)]
    (tmp_path / 'a').mkdir()
    write_recording(tmp_path / 'a/take.csv', [x for frames in others for x in pause + frames])
    model, tuned, first, second = (str(tmp_path / f'{name}.pth') for name in 'mtfs')
    edited = read_contents('model.pth')
    edited['meta']['classes'] = ['b' if x == 'a' else 'a' for x in edited['meta']['classes']]
    torch.save(edited, model)
    flags = ['--negatives', 'idle', '--false-alarms', '9999', '--include', 'a,b', '--out', tuned]
    assert main(['calibrate', model, str(tmp_path), *flags]) == 0
    published = str(publish_checkpoint(tuned, tuned))
    assert len(read_contents(published)['meta']['known_features']) == 60 + 6
    assert main(['enroll', published, 'examples', '--out', first]) == 0
    for seed in range(5):
        write_recording(tmp_path / f'a/hotter_{seed}.csv', action(seed, heat=9))
    takes = map(str, tmp_path.glob('a/hotter*'))
    assert main(['enroll', first, *takes, '--name', 'hotter', '--out', second]) == 0
    unseen = [hot(10), hot(11), action(10, heat=9), action(10), action(11, heat=-2)]
    before, after = ([x['pred_class'] for x in Inferencer(m)(unseen)] for m in (model, second))
    assert after == ['wave', 'wave', 'hotter', *before[3:]]


def test_a_stream_finds_a_new_class_that_the_completeness_head_rejects(tmp_path):
    model = make_model('classification', tmp_path, completeness_head={'type': 'MaxPoolHead'})
    stored, out = read_contents(model), str(tmp_path / 'new.pth')
    stored['state_dict']['completeness_head.logits.bias'].fill_(-20)
    torch.save(stored, model)
    assert main(['enroll', str(model), 'examples', '--keep', 'others', '--out', out]) == 0
    frames = [EMPTY] * 20 + action(20, heat=-2) + [EMPTY] * 20 + hot(21) + [EMPTY] * 20
    assert {event['pred_class'] for event in events(StreamingRecognizer(out), frames)} == {'wave'}


def test_a_long_recording_to_keep_is_cut_into_windows(tmp_path):
    frames = [frame for seed in range(20) for frame in action(seed, heat=-2)]
    write_recording(path := tmp_path / 'log.csv', frames)
    stream = StreamingRecognizer('model.pth')
    windows = list(read_others(Entry('log', path, (path,)), stream, seconds=1.2))
    assert len(windows) == 20 and {len(window) for window in windows} == {12}


def test_a_radars_examples_lose_their_weakest_echoes():
    frames = [np.c_[np.zeros((size, 4)), np.arange(size)] for size in range(30, 40)]
    radar, camera = (Video.from_frames(x, fps=10) for x in (frames, [np.ones((300, 5))]))
    assert strength_column([camera], ['doppler', 'intensity']) is None
    column = strength_column([radar], ['doppler', 'Intensity'])
    weak = faded(radar, column, np.random.default_rng(0))
    strengths, floor = radar.points[:, 4], weak.points[:, 4].min()
    assert floor > 0 and weak.points[:, 4].tolist() == strengths[strengths >= floor].tolist()


def test_a_discriminant_ignores_what_varies_among_the_others():
    torch.manual_seed(0)
    others = torch.randn(200, 4).double() * torch.tensor([5, 0.3, 0.3, 0.3])
    examples = torch.tensor([[4.0, 6, 0, 0]] * 5).double()  # The 4 is by chance.
    row = discriminant_row(torch.zeros(1, 5).double(), examples, others)
    assert with_ones(torch.tensor([[-4.0, 5, 0, 0]]).double()) @ row > 2
    assert (with_ones(others) @ row).max() < 0


def test_damaged_features_are_named(tmp_path, capsys):
    stored = read_contents('model.pth')
    stored['meta']['known_features'] = torch.zeros(60, 3)
    torch.save(stored, tmp_path / 'a.pth')
    assert main(['enroll', str(tmp_path / 'a.pth'), 'examples', '--out', 'x.pth']) == 1
    assert re.search(r'a\.pth.*known_features', capsys.readouterr().err)
    with pytest.raises(FourdetError, match=r'a\.pth.*known_features'):
        calibration = Calibration(0.6, 0.01, 0.45, 2, 1, 3.0)
        write_calibrated(tmp_path / 'a.pth', calibration, tmp_path / 'c.pth', [torch.zeros(8)])


def test_a_known_class_is_adapted(capsys):
    arguments = ['model.pth', 'examples/wave', '--name', ' A', '--negatives', 'idle']
    assert main(['enroll', *arguments, '--out', 'mine.pth']) == 0
    assert re.search(r"Adapted 'a'\D*5\D*5", capsys.readouterr().out)
    old, new = Inferencer('model.pth'), Inferencer('mine.pth')
    label = old.spec.classes.index('a')
    assert new.spec.classes == old.spec.classes
    assert new(hot(10))[0]['pred_scores'][label] > old(hot(10))[0]['pred_scores'][label]
    assert new(action(10))[0]['pred_class'] == 'no action'


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        ('examples --out model.pth --overwrite', 'model.pth'),
        ('examples --out idle/../model.pth --overwrite', 'model.pth'),
        ('examples --out taken.pth', '--overwrite'),
        ('examples --out x.onnx', 'x.onnx'),
        ('examples/wave --out x.pth', '--pattern'),
        ('others/0.csv --out x.pth', '--name'),
        ('others/0.csv --name b --out x.pth', "'b'"),
        ('absent --name b --out x.pth', 'absent'),
        ('idle --name b --out x.pth', 'empty.csv'),
        ('others --name b --keep others --out x.pth', '--keep'),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(arguments, message, folder, capsys):
    shutil.copy('model.pth', 'taken.pth')
    assert main(['enroll', 'model.pth', *arguments.split()]) == 1
    assert message in capsys.readouterr().err and not (folder / 'x.pth').exists()
    assert (folder / 'model.pth').read_bytes() == (folder / 'taken.pth').read_bytes()


def test_only_a_classifier_enrols(tmp_path, capsys):
    segmenter = make_model('action-segmentation', tmp_path)
    assert main(['enroll', str(segmenter), 'examples', '--out', 'x.pth']) == 1
    assert 'action-segmentation' in capsys.readouterr().err
