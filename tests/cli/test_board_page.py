"""The radar example of docs/live.md, with a synthetic board on a pseudo-terminal."""

import json
import os
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from fourdet.cli import main
from fourdet.runtime import StreamingRecognizer
from fourdet.runtime.live import TIMmWave
from tests.helpers import ROOT
from tests.runtime.live.stand_ins import (
    CONFIG,
    PATIENCE,
    Board,
    Recognizer,
    Sender,
    packet,
    radar_points,
)

PORT, COMMAND_PORT = '/dev/ttyACM1', '/dev/ttyACM0'
PAGE = (ROOT / 'docs/live.md').read_text('utf-8')
# The direction of each motion, and its Doppler.
MOTIONS = {
    'push': [0, -1, 0, -1],
    'lift': [0, 0, 1, 0.5],
    'wave': [1, 0, 0, 3],
    'day': [0, 0, 0, 0],
}


def frames_of(motions, seed):
    rng, pause = np.random.default_rng(seed), [radar_points(0)] * 12
    frames = list(pause)
    for motion in motions:
        for progress in np.linspace(-0.5, 0.5, 10):
            points = radar_points(rng.integers(8, 14), rng.integers(2**30))
            middle = np.multiply(MOTIONS[motion], [progress] * 3 + [1]) + [0, 1.5, 0, 0]
            points[:, :4] = rng.normal(middle, 0.1, (len(points), 4))
            frames.append(points)
        frames += pause
    return frames


@pytest.fixture
def with_board(tmp_path, monkeypatch):
    """Runs a command while the board sees some motions, faster than in real time.

    The board begins as after power-up, and keeps its state from one command to the next.
    """
    pytest.importorskip('serial')
    if not hasattr(os, 'openpty'):
        pytest.skip('no pseudo-terminals')
    monkeypatch.chdir(tmp_path)
    Path('my.cfg').write_text(CONFIG)
    board, read, seeds = Board(), TIMmWave.frames, iter(range(99))

    def run(command, motions, status=0):
        packets = [packet(*each) for each in enumerate(frames_of(motions, next(seeds)))]

        def ten_a_second(source, stop):
            frames = read(source, Sender(board, packets))
            yield from ((next(frames)[0], 1.7e9 + n / 10) for n in range(len(packets)))
            frames.close()

        monkeypatch.setattr(TIMmWave, 'frames', ten_a_second)
        command = command.replace(PORT, board.data.port).replace(COMMAND_PORT, board.commands.port)
        words = shlex.split(command)[1:]
        assert main([*words, '--max-lag', str(PATIENCE)]) == status
        assert not board.is_running

    yield run
    board.unplug()


def test_every_command_on_the_page_starts_the_board(with_board, monkeypatch):
    monkeypatch.setattr('fourdet.runtime.StreamingRecognizer', lambda *_, **__: Recognizer())
    commands = re.findall(r'^fourdet live .*ti-mmwave:.*', PAGE, re.MULTILINE)
    assert len(commands) >= 5
    for command in commands:
        with_board(command, ['push'])


@pytest.mark.slow
@pytest.mark.filterwarnings('ignore:In the stream')
def test_the_page_leads_from_recording_to_events(with_board, capsys):
    _, section = PAGE.split('## From a radar board')
    blocks = re.findall(r'```sh\n(.*?)```', section, re.S)
    gesture, day, *steps, last = ''.join(blocks).splitlines()
    for person in 'p1', 'p2', 'p3':
        for motion in 'push', 'lift':
            with_board(gesture.replace('p1/push', f'{person}/{motion}'), [motion] * 5)
        with_board(day.replace('p1', person), ['day'] * 5)
    for command in steps:
        words = shlex.split(command)
        if words[1] == 'live':
            with_board(command, ['wave'] * 5)
        elif words[1] == 'calibrate':  # These negatives last seconds, and not hours.
            assert main([*words[1:], '--false-alarms', '1000']) == 0
        else:
            short = ['train_cfg.max_epochs=6', 'train_dataloader.sampler.steps_per_epoch=20']
            assert main(words[1:] + (['--cfg-options', *short] if 'train' in words else [])) == 0
    assert re.search(r'fires on \d+ of', next(Path('work_dirs').glob('my/*/*.log')).read_text())
    capsys.readouterr()
    with_board(last, ['lift', 'day', 'wave', 'push', 'day'])
    events = map(json.loads, capsys.readouterr().out.splitlines())
    assert [event['pred_class'] for event in events] == ['lift', 'wave', 'push']
    assert StreamingRecognizer('tuned.onnx').pause == 0.35


def test_radar_does_not_take_a_boards_snr_for_its_intensity(with_board, capsys):
    with_board(f'fourdet live radar ti-mmwave:{PORT}', [], status=1)
    assert "'intensity'" in capsys.readouterr().err
    options = f'--source-options config=my.cfg command_port={COMMAND_PORT}'
    with_board(f'fourdet live ti-mmwave:{PORT} --record take.csv {options}', ['push'])
    assert main(['infer', 'radar', 'take.csv']) == 1
    assert "'intensity'" in capsys.readouterr().err
