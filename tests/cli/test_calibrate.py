"""`fourdet calibrate` with an untrained model, on synthetic radar frames."""

import json
import re
import shutil

import pytest
import torch

from fourdet.apis import export_onnx
from fourdet.apis.checkpoints import publish_checkpoint
from fourdet.cli import main
from fourdet.errors import FourdetError
from fourdet.runtime import ModelSpec, StreamingRecognizer
from tests.runtime.models import make_model, write_recording
from tests.runtime.test_stream import edited, events
from tests.runtime.test_stream_faults import gestures

pytestmark = pytest.mark.filterwarnings('ignore:In the stream')
IDLE = gestures(6, seed=1)
BETWEEN_SECONDS = (len(gestures(8)) - 8 * 12) / 10  # Those outside the manifest's intervals.


@pytest.fixture(scope='module')
def folder(tmp_path_factory):
    """The gestures are labelled as the model names them, but for the first."""
    folder = tmp_path_factory.mktemp('calibrate')
    model, frames = make_model('classification', folder), gestures(8)
    names = [x['pred_class'] for x in events(StreamingRecognizer(model, min_score=0), frames)]
    names[0] = 'a' if names[0] == 'b' else 'b'
    for name, recording in ('val/take.csv', frames), ('idle/room.csv', IDLE):
        (folder / name).parent.mkdir()
        write_recording(folder / name, recording)
    rows = [f'take.csv,{name},{20 + 32 * n},{31 + 32 * n}' for n, name in enumerate(names)]
    (folder / 'val/labels.csv').write_text('\n'.join(['path,label,start_frame,end_frame', *rows]))
    return folder


def calibrate(folder, *more, model='model.pth', data='val'):
    arguments = ['calibrate', folder / model, folder / data, '--negatives', folder / 'idle', *more]
    return main(list(map(str, arguments)))


@pytest.fixture(scope='module')
def report(folder):
    outputs = ['--out', folder / 'tuned.pth', '--report', folder / 'a.json']
    more = ['--plot', folder / 'a.png', '--false-alarms', 320, '--pause', 0.45]
    assert calibrate(folder, *outputs, *more) == 0
    return json.loads((folder / 'a.json').read_text())


def test_the_figures_are_those_of_the_stream(folder, report):
    every, chosen = report['curve'][0], report['chosen']
    assert (every['found'], every['wrong_labels'], every['false_alarms']) == (7, 1, 6)
    assert every['hours'] == pytest.approx((21.2 + BETWEEN_SECONDS) / 3600)
    assert every['median_delay'] == pytest.approx(0.5)
    tuned = StreamingRecognizer(folder / 'tuned.pth')
    assert (tuned.min_score, tuned.pause) == (chosen['min_score'], 0.45)
    assert len(events(tuned, IDLE)) == chosen['false_alarms'] <= 3
    assert len(events(tuned, gestures(8))) == chosen['found'] + chosen['wrong_labels']
    assert (folder / 'a.png').read_bytes().startswith(b'\x89PNG')


def test_a_given_setting_replaces_the_stored_one(folder, report):
    recognizer = StreamingRecognizer(folder / 'tuned.pth', min_score=0.5)
    assert (recognizer.min_score, recognizer.pause) == (0.5, 0.45)
    assert StreamingRecognizer(folder / 'model.pth').min_score == 0.5


def test_the_calibration_travels(folder, report, tmp_path):
    published = publish_checkpoint(folder / 'tuned.pth', tmp_path / 'a.pth')
    spec = StreamingRecognizer(published).inferencer.spec
    assert spec.calibration.min_score == report['chosen']['min_score']
    assert ModelSpec.from_json(spec.to_json()).calibration == spec.calibration
    older = {key: x for key, x in json.loads(spec.to_json()).items() if key != 'calibration'}
    assert ModelSpec.from_json(json.dumps(older)).calibration is None


@pytest.mark.slow
def test_an_export_has_the_threshold(folder, report, capsys):
    export_onnx(folder / 'tuned.pth', folder / 'tuned.onnx', batch_size=1)
    assert StreamingRecognizer(folder / 'tuned.onnx').min_score == report['chosen']['min_score']
    assert calibrate(folder, '--score-only', model='tuned.onnx') == 0
    assert f'{report["chosen"]["found"]} of 8 actions found' in capsys.readouterr().out


def test_the_threshold_stays_above_a_given_one(folder, report, tmp_path):
    curve, out = report['curve'], tmp_path / 'a.json'
    lowest = [row['min_score'] for row in curve if row['found']][-1] - 1e-6
    assert lowest > report['chosen']['min_score']
    assert calibrate(folder, '--false-alarms', 9999, '--min-score', lowest, '--report', out) == 0
    assert json.loads(out.read_text())['chosen']['min_score'] == lowest


def test_too_few_negatives_store_no_threshold(folder, report, tmp_path, capsys):
    assert calibrate(folder, '--false-alarms', 270, '--out', tmp_path / 'a.pth') == 1
    assert '--false-alarms 276' in capsys.readouterr().err and not (tmp_path / 'a.pth').exists()
    assert report['chosen']['most_per_hour'] <= 320


def test_the_time_between_intervals_serves_as_negatives(folder, tmp_path):
    """The last gesture has no interval here, so its event is a false alarm."""
    shutil.copytree(folder / 'val', data := tmp_path / 'val')
    (data / 'labels.csv').write_text((data / 'labels.csv').read_text().rpartition('\n')[0])
    more = ['--false-alarms', 9999, '--report', tmp_path / 'a.json', '--out', tmp_path / 'a.pth']
    assert main(list(map(str, ['calibrate', folder / 'model.pth', data, *more]))) == 0
    every = json.loads((tmp_path / 'a.json').read_text())['curve'][0]
    assert (every['false_alarms'], every['unmatched']) == (1, 0)
    assert every['hours'] == pytest.approx((BETWEEN_SECONDS + 1.2) / 3600)


def test_a_copy_of_a_negative_adds_no_time(folder, report, tmp_path):
    write_recording(tmp_path / 'again.csv', IDLE[10:])
    more = ['--negatives', folder / 'idle', tmp_path / 'again.csv', '--score-only']
    assert calibrate(folder, *more, '--report', tmp_path / 'a.json', model='tuned.pth') == 0
    scored = json.loads((tmp_path / 'a.json').read_text())
    assert scored['chosen']['hours'] == report['chosen']['hours']
    assert len(scored['leaks/copies_videos']) == 1
    assert 'take.csv' in scored['leaks/calibrated_on_videos']


def test_files_without_empty_frames_are_cut_at_their_pauses(folder, tmp_path):
    (tmp_path / 'a').mkdir()
    write_recording(path := tmp_path / 'a/take.csv', gestures(3))
    path.write_text('\n'.join(x for x in path.read_text().split('\n') if 'nan' not in x))
    more = ['--split-gap', 8, '--pause', 0.45, '--score-only', '--report', tmp_path / 'a.json']
    assert calibrate(folder, *more, data=tmp_path) == 0
    every = json.loads((tmp_path / 'a.json').read_text())['curve'][0]
    assert every['actions'] == every['found'] + every['wrong_labels'] == 3
    stream = StreamingRecognizer(folder / 'model.pth', reader={'split_gap': 8}, pause=0.45)
    replayed = list(stream.replay(stream.inferencer.reader.read(path)))
    assert [x['given_at'] - x['end'] for x in replayed] == pytest.approx([0.4] * 3)


def test_a_recordings_clock_does_not_change_its_events(folder):
    stream = StreamingRecognizer(folder / 'model.pth', min_score=0, pause=0.75)
    frames, spans = gestures(2), []
    for first in 0, 500:
        recording = stream.inferencer.reader.read(
            frames, [first + n / 10 for n in range(len(frames))]
        )
        spans.append(
            [x[key] for x in stream.replay(recording) for key in ('start', 'end', 'given_at')]
        )
    assert spans[0][:2] == [2, 3.2] and spans[1] == pytest.approx(spans[0])


def test_mistakes_are_named(folder, tmp_path, capsys):
    (tmp_path / 'jump').mkdir()
    write_recording(tmp_path / 'jump/take.csv', IDLE[20:30])
    assert calibrate(folder, data=tmp_path) == 1
    assert re.search(r"take\.csv.*'jump'", capsys.readouterr().err)
    assert main(['calibrate', str(folder / 'model.pth'), str(tmp_path)]) == 1
    assert '--negatives' in capsys.readouterr().err
    assert calibrate(folder, '--split', 'test') == 1
    assert '--score-only' in capsys.readouterr().err
    assert (
        calibrate(folder, '--pause', 0.01, '--false-alarms', 320, '--out', tmp_path / 'a.pth') == 1
    )
    assert 'init --negatives' in capsys.readouterr().err and not (tmp_path / 'a.pth').exists()


@pytest.mark.parametrize('change', [{'min_score': 2}, {'pause': 'long'}, {'more': 1}])
def test_a_damaged_calibration_is_refused(folder, report, tmp_path, change):
    stored = torch.load(folder / 'tuned.pth')['meta']['calibration']
    with pytest.raises(FourdetError, match='edited.pth.*calibration'):
        StreamingRecognizer(edited(folder / 'tuned.pth', tmp_path, calibration=stored | change))
