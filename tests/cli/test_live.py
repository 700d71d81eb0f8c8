import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fourdet.cli import main
from fourdet.engine import load_config
from fourdet.io import RecordingReader
from fourdet.runtime import Inferencer, StreamingRecognizer
from fourdet.runtime.live import LiveSession
from fourdet.runtime.live.source import SOURCES
from tests.helpers import ROOT, run
from tests.runtime.live.stand_ins import PATIENCE, Given, Recognizer, radar_points
from tests.runtime.models import frames_of, make_model, write_recording
from tests.runtime.test_onnx import BLOCK
from tests.scene.figures import side_by_side

MAIN = BLOCK + 'from fourdet.cli import main; sys.exit(main(sys.argv[1:]))'
# A source that sends three frames, prints a line once they are recorded, and then waits.
ENDLESS = """
import sys
import numpy as np
from fourdet.runtime.live import LiveSource, register_source

@register_source
class Endless(LiveSource):
    name = 'endless'

    def __init__(self, address):
        super().__init__(['doppler'])

    def frames(self, stop):
        yield from [(np.ones((2, 4)), 0.0), ([], 0.1), (np.ones((3, 4)), 0.2)]
        print('recorded', flush=True)
        stop.wait()
        print('closed')
"""
ENV = {**os.environ, 'PYTHONPATH': str(ROOT)}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_pages_plugin_gives_only_json_lines_on_stdout(monkeypatch, capsys):
    (plugin,) = re.findall(r'# my_sensor.py\n(.*?)```', (ROOT / 'docs/live.md').read_text(), re.S)
    Path('loud_sensor.py').write_text(plugin + 'print("a banner")')
    monkeypatch.setattr('sys.path', list(sys.path))
    monkeypatch.setattr('fourdet.runtime.live.source.SOURCES', dict(SOURCES))
    monkeypatch.setattr('fourdet.runtime.StreamingRecognizer', lambda *_, **__: Recognizer())
    options = ['--source-options', 'fps=200', '--seconds', '0.1', '--max-lag', str(PATIENCE)]
    assert main(['live', 'a.onnx', 'noise:7', '--import', 'loud_sensor', *options]) == 0
    out, err = capsys.readouterr()
    (event,) = map(json.loads, out.splitlines())
    assert event['pred_scores'] == [1, 1]
    assert err == f'a banner\nReceived {event["pred_label"]} frames. Dropped none.\n'


def test_a_model_without_events_is_an_error(monkeypatch, capsys):
    segmenter = Recognizer(has_events=False)
    monkeypatch.setattr('fourdet.runtime.StreamingRecognizer', lambda *_, **__: segmenter)
    assert main(['live', 'a.onnx', 'take.csv']) == 1
    assert 'a.onnx' in capsys.readouterr().err


def test_a_source_alone_is_an_error(capsys):
    assert main(['live', 'take.csv']) == 1
    assert '--record' in capsys.readouterr().err


@pytest.mark.parametrize('side_info', [True, False])
def test_init_reads_recordings(side_info):
    for take in range(12):
        frames = [radar_points(size, take * 99 + n) for n, size in enumerate([0, 9, 0, 7, 8] * 3)]
        for frame in [] if side_info else frames:
            frame[:, 4:] = np.nan
        list(LiveSession(Given(frames), f'takes/{"ab"[take % 2]}/{take}.csv').frames())
    assert main(['init', 'takes', '--out', 'my.py']) == 0
    reader = RecordingReader(**load_config('my.py').test_dataloader.dataset.reader)
    assert reader.channels == ['doppler', 'snr', 'noise'][: 3 if side_info else 1]
    assert reader.fps == pytest.approx(10)
    assert list(map(len, reader.read('takes/a/0.csv').video)) == [0, 9, 0, 7, 8] * 3


@pytest.mark.skipif(os.name != 'posix', reason='it sends signals')
@pytest.mark.parametrize('name', ['SIGINT', 'SIGTERM', 'SIGKILL'])
def test_a_signal_loses_no_recorded_frame(name):
    Path('endless.py').write_text(ENDLESS)
    words = ['live', 'endless:', '--import', 'endless', '--record', 'a.csv']
    with subprocess.Popen(
        [sys.executable, '-c', MAIN, *words], stderr=subprocess.PIPE, text=True, env=ENV
    ) as process:
        assert process.stderr.readline() == 'recorded\n'
        process.send_signal(getattr(signal, name))
        rest = process.stderr.read()
    if name != 'SIGKILL':
        assert (process.returncode, rest) == (0, 'closed\nReceived 3 frames. Dropped none.\n')
    assert list(map(len, RecordingReader().read('a.csv').video)) == [2, 0, 3]


@pytest.fixture(scope='module')
def exported(tmp_path_factory):
    """A checkpoint for cut-outs, beside its export for whole views."""
    checkpoint = make_model('classification', tmp_path_factory.mktemp('exported'))
    out = checkpoint.with_suffix('.onnx')
    assert main(['export', str(checkpoint), '--scene', '--out', str(out)]) == 0
    return str(checkpoint), str(out)


@pytest.mark.slow
@pytest.mark.filterwarnings('ignore:In (track|the stream)')
def test_an_export_with_a_scene_finds_subjects_in_files_and_live(exported, capsys):
    checkpoint, onnx = exported
    np.save('room.npy', side_by_side())
    ours, theirs = (
        [subject['pred_scores'] for subject in inferencer('room.npy')[0]['subjects']]
        for inferencer in (Inferencer(onnx), Inferencer(checkpoint, scene=True))
    )
    assert len(ours) == 2 and np.allclose(ours, theirs, atol=1e-4)
    capsys.readouterr()
    assert main(['live', onnx, 'room.npy', '--min-score', '0', '--max-lag', str(PATIENCE)]) == 0
    events = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert events and all('track' in event for event in events)


@pytest.mark.slow
def test_an_exported_model_gives_the_streams_events_without_torch(exported, tmp_path):
    checkpoint, onnx = exported
    write_recording(tmp_path / 'take.csv', frames := frames_of(1))
    words = ['live', onnx, 'take.csv', '--no-scene', '--min-score', '0', '--min-motion', '0']
    words += ['--max-lag', PATIENCE, '--record', 'copy.csv']
    (event,) = map(json.loads, run(sys.executable, '-c', MAIN, *words, env=ENV).splitlines())
    recognizer = StreamingRecognizer(checkpoint, min_score=0, min_motion=0)
    for frame in frames:
        recognizer.push(frame)
    expected = recognizer.flush()
    assert event['pred_class'] == expected['pred_class'] and event['end'] == pytest.approx(1.2)
    assert event['pred_scores'] == pytest.approx(expected['pred_scores'], abs=1e-4)
    assert list(map(len, RecordingReader().read('copy.csv').video)) == list(map(len, frames))
