"""A TI board as a live source, against a simulated board on pseudo-terminals."""

import itertools
import os
import sys
import threading

import numpy as np
import pytest

from fourdet.errors import FourdetError
from fourdet.runtime.live import TIMmWave
from tests.runtime.live.stand_ins import CONFIG, Board, Sender, packet, radar_points

FRAMES = [radar_points(count, seed) for seed, count in enumerate([3, 0, 7, 1])]
PACKETS = [packet(number, points) for number, points in enumerate(FRAMES)]
FRAME_LINE = 'frameCfg 0 2 16 0 100 1 0'


def assert_frames(found, expected):
    assert list(map(len, found)) == list(map(len, expected))
    np.testing.assert_allclose(np.concatenate(found), np.concatenate(expected), rtol=1e-6)


@pytest.fixture
def board():
    pytest.importorskip('serial')
    if not hasattr(os, 'openpty'):
        pytest.skip('no pseudo-terminals')
    board = Board()
    yield board
    board.unplug()


@pytest.fixture
def running(board):
    """A board that another program has started."""
    for line in CONFIG.splitlines():
        board.execute(line)
    return board


@pytest.fixture
def run(board, tmp_path):
    """Configures the board, checks the first frame that it sends, and stops."""

    def run(config=CONFIG, **options):
        (tmp_path / 'my.cfg').write_bytes(config.encode())
        source = TIMmWave(board.data.port, tmp_path / 'my.cfg', board.commands.port, **options)
        stop = Sender(board, itertools.repeat(PACKETS[0]))
        frames = source.frames(stop)
        assert_frames([next(frames)[0]], FRAMES[:1])
        frames.close()

    return run


def test_split_and_damaged_packets_and_then_an_unplugged_cable(running):
    sent = b''.join([*PACKETS[:2], PACKETS[2][:90], PACKETS[3]])
    source = TIMmWave(running.data.port)
    frames = source.frames(Sender(running, (sent[at : at + 29] for at in range(0, len(sent), 29))))
    points, times = zip(*(next(frames) for _ in range(3)), strict=True)
    assert_frames(points, [*FRAMES[:2], FRAMES[3]])
    assert (np.diff(times) > 0).all() and times[0] > 1e9
    assert list(source.dropped.values()) == [1]
    running.data.unplug()
    with pytest.raises(FourdetError, match=running.data.port):
        next(frames)


def test_every_run_starts_the_board_and_leaves_it_stopped(board, run):
    untidy = CONFIG.replace(FRAME_LINE, '\nframeCfg 0 2  16\t0 100 1 0 # 10 Hz').strip()
    for _ in range(2):
        board.received.clear()
        run('\ufeff% Für 60 GHz\r\n' + untidy.replace('\n', '\r\n'))
        assert board.received == ['', 'sensorStop', *CONFIG.splitlines(), 'sensorStop']
        assert not board.is_running


def test_a_board_that_was_not_started_gets_advice_on_starting_it(board):
    with pytest.raises(FourdetError, match='config and command_port'):
        next(TIMmWave(board.data.port, timeout=0.1).frames(Sender(board, PACKETS)))


def test_a_board_that_was_left_running_gets_the_new_configuration(running, run):
    faster = FRAME_LINE.replace('100', '50')
    run(CONFIG.replace('sensorStop\n', '').replace(FRAME_LINE, faster))
    assert running.settings['frameCfg'] == faster


@pytest.mark.parametrize('position', [0, 1, 2, 5, 9], ids=lambda n: f'before-command-{n}')
def test_stray_bytes_cost_no_command(board, run, position):
    board.stray_bytes[position] = b'\xf0`\xfe~'
    run()


def test_a_board_that_is_still_starting_up_is_asked_again(board, run):
    board.deaf_lines = 2
    run(timeout=1)


@pytest.mark.parametrize('answer', ['Error -1', "'frameCfg' is not recognized as a CLI command"])
def test_a_refused_command_is_named(board, run, answer):
    board.answers[FRAME_LINE] = answer
    with pytest.raises(FourdetError, match=f'{answer}.*{FRAME_LINE}.* 6 .*my.cfg'):
        run()
    assert 'sensorStart' not in board.received


def test_an_incomplete_configuration_gets_the_boards_own_reason(run):
    with pytest.raises(FourdetError, match='Full configuration.*my.cfg'):
        run(CONFIG.replace(FRAME_LINE, ''))


def test_a_change_that_needs_a_reset_says_so(run):
    run()
    with pytest.raises(FourdetError, match='reset.*channelCfg'):
        run(CONFIG.replace('channelCfg 15 7', 'channelCfg 15 5'))
    with pytest.raises(FourdetError, match='reset'):
        run(timeout=0.1)


def test_swapped_ports(board, tmp_path):
    (tmp_path / 'my.cfg').write_text(CONFIG)
    source = TIMmWave(board.commands.port, tmp_path / 'my.cfg', board.data.port, timeout=0.1)
    with pytest.raises(FourdetError, match=f'{board.data.port} .*command port'):
        next(source.frames(threading.Event()))


@pytest.mark.parametrize(
    ('sent', 'message'),
    [
        (b'', '0.3 s'),
        (b'\xf0' * 99, '99 bytes.*921600'),
        (packet(0, FRAMES[0], version=0x02010004), 'SDK 2'),
    ],
    ids=['silence', 'noise', 'older-sdk'],
)
def test_a_port_without_usable_packets_says_why(running, sent, message):
    with pytest.raises(FourdetError, match=message):
        next(TIMmWave(running.data.port, timeout=0.3).frames(Sender(running, [sent])))


def test_a_port_that_is_absent_or_in_use(running, tmp_path):
    first = TIMmWave(running.data.port).frames(Sender(running, PACKETS))
    next(first)
    for port in (running.data.port, str(tmp_path / 'absent')):
        with pytest.raises(FourdetError, match=f'open .*{port}'):
            next(TIMmWave(port).frames(threading.Event()))
    first.close()


def test_bad_settings(tmp_path, monkeypatch):
    port, config = str(tmp_path / 'port'), tmp_path / 'my.cfg'
    with pytest.raises(FourdetError, match='command_port'):
        TIMmWave(port, config)
    with pytest.raises(FourdetError, match='my.cfg: No such file'):
        TIMmWave(port, config, port)
    config.write_text('sensorStop\n% sensorStart\n')
    with pytest.raises(FourdetError, match='my.cfg.*sensorStart'):
        TIMmWave(port, config, port)
    monkeypatch.setitem(sys.modules, 'serial', None)
    with pytest.raises(FourdetError, match='pip install pyserial'):
        next(TIMmWave(port).frames(threading.Event()))
