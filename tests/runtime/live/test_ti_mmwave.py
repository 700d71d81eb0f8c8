import os
import sys
import threading

import numpy as np
import pytest

from fourdet.errors import FourdetError
from fourdet.runtime.live import TIMmWave
from tests.runtime.live.stand_ins import Cable, CommandLine, packet, radar_points

FRAMES = [radar_points(count, seed) for seed, count in enumerate([3, 0, 7, 1])]
PACKETS = [packet(number, points) for number, points in enumerate(FRAMES)]
CONFIG = (
    '\ufeff% Für 60 GHz\r\nsensorStop\r\n\r\nframeCfg 0 2  16\t0 100 1 0 # 10 Hz\r\nsensorStart'
)


def assert_frames(found, expected):
    assert list(map(len, found)) == list(map(len, expected))
    np.testing.assert_allclose(np.concatenate(found), np.concatenate(expected), rtol=1e-6)


@pytest.fixture
def cables():
    pytest.importorskip('serial')
    if not hasattr(os, 'openpty'):
        pytest.skip('no pseudo-terminals')
    data, commands = Cable(), CommandLine()
    yield data, commands
    data.unplug()
    commands.unplug()


class Sender(threading.Event):
    """A stop event that sends the next piece whenever the source is about to read."""

    def __init__(self, cable, pieces):
        super().__init__()
        self.cable, self.pieces = cable, iter(pieces)

    def is_set(self):
        if piece := next(self.pieces, None):
            self.cable.send(piece)
        return super().is_set()


def test_split_and_damaged_packets_and_then_an_unplugged_cable(cables):
    data, _ = cables
    sent = b''.join([*PACKETS[:2], PACKETS[2][:90], PACKETS[3]])
    board = TIMmWave(data.port)
    frames = board.frames(Sender(data, (sent[at : at + 29] for at in range(0, len(sent), 29))))
    points, times = zip(*(next(frames) for _ in range(3)), strict=True)
    assert_frames(points, [*FRAMES[:2], FRAMES[3]])
    assert (np.diff(times) > 0).all() and times[0] > 1e9
    assert board.dropped == {'in damaged packets': 1}
    data.unplug()
    with pytest.raises(FourdetError, match=f'Lost {data.port}. Is its cable unplugged'):
        next(frames)


def test_the_configuration_is_sent_and_the_board_is_stopped_afterwards(cables, tmp_path):
    data, commands = cables
    (tmp_path / 'my.cfg').write_bytes(CONFIG.encode())
    commands.answers['sensorStop'] = 'Ignored: Sensor is already stopped\n\rDone'
    stop = Sender(data, [b'', b'', b'', PACKETS[0]])  # It is also asked before each command.
    frames = TIMmWave(data.port, tmp_path / 'my.cfg', commands.port).frames(stop)
    assert_frames([next(frames)[0]], FRAMES[:1])
    stop.set()
    assert list(frames) == []
    commands.unplug()
    assert commands.commands == [
        *('sensorStop', 'frameCfg 0 2 16 0 100 1 0', 'sensorStart', 'sensorStop')
    ]


@pytest.mark.parametrize('answer', ['Error -1', "'frameCfg' is not recognized as a CLI command"])
def test_a_refused_command_is_named(cables, tmp_path, answer):
    data, commands = cables
    (tmp_path / 'my.cfg').write_bytes(CONFIG.encode())
    commands.answers['frameCfg 0 2 16 0 100 1 0'] = answer
    with pytest.raises(FourdetError, match=f"Line 4 of .*my.cfg, 'frameCfg.*{answer}"):
        next(TIMmWave(data.port, tmp_path / 'my.cfg', commands.port).frames(threading.Event()))
    assert 'sensorStart' not in commands.commands


def test_swapped_ports(cables, tmp_path):
    data, commands = cables
    (tmp_path / 'my.cfg').write_bytes(CONFIG.encode())
    board = TIMmWave(commands.port, tmp_path / 'my.cfg', data.port, timeout=0.1)
    with pytest.raises(FourdetError, match='Line 2 .* check that this is the command port'):
        next(board.frames(threading.Event()))


@pytest.mark.parametrize(
    ('sent', 'message'),
    [
        (b'', 'sent nothing for 0.3 s'),
        (b'\xf0' * 99, 'sent 99 bytes.*921600 baud'),
        (packet(0, FRAMES[0], version=0x02010004), 'from SDK 2.x'),
    ],
    ids=['silence', 'noise', 'older-sdk'],
)
def test_a_port_without_usable_packets_says_why(cables, sent, message):
    with pytest.raises(FourdetError, match=message):
        next(TIMmWave(cables[0].port, timeout=0.3).frames(Sender(cables[0], [sent])))


def test_a_port_that_is_absent_or_in_use(cables, tmp_path):
    data, _ = cables
    first = TIMmWave(data.port).frames(Sender(data, PACKETS))
    next(first)
    for port in (data.port, str(tmp_path / 'absent')):
        with pytest.raises(FourdetError, match=f'Cannot open the serial port {port}'):
            next(TIMmWave(port).frames(threading.Event()))
    first.close()


def test_bad_settings(tmp_path, monkeypatch):
    port, config = str(tmp_path / 'port'), tmp_path / 'my.cfg'
    with pytest.raises(FourdetError, match='give both'):
        TIMmWave(port, config)
    with pytest.raises(FourdetError, match='my.cfg: No such file'):
        TIMmWave(port, config, port)
    config.write_text('sensorStop\n% sensorStart\n')
    with pytest.raises(FourdetError, match='my.cfg: it has no sensorStart'):
        TIMmWave(port, config, port)
    monkeypatch.setitem(sys.modules, 'serial', None)
    with pytest.raises(FourdetError, match='pip install pyserial'):
        next(TIMmWave(port).frames(threading.Event()))
