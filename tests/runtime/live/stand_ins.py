"""Substitutes for a TI board (on pseudo-terminals), a live source and a recognizer."""

import os
import select
import struct
import threading
from types import SimpleNamespace

import numpy as np

from fourdet.io import RecordingReader
from fourdet.runtime.live import LiveSource

PATIENCE = 60  # A test fails after waiting this many seconds, instead of hanging.
# The commands that the simulated board needs before it starts. A real one needs about thirty.
CONFIG = """\
sensorStop
flushCfg
channelCfg 15 7 0
adcCfg 2 1
lowPower 0 0
frameCfg 0 2 16 0 100 1 0
clutterRemoval -1 1
sensorStart
"""


def radar_points(count, seed=0):
    """Random points with x, y, z, Doppler, SNR and noise. The last two are multiples of 0.1 dB."""
    rng = np.random.default_rng(seed)
    measured = rng.normal([0, 1.5, 0, 0], 0.3, (count, 4))
    return np.hstack([measured, rng.integers(50, 900, (count, 2)) / 10]).astype(np.float32)


def packet(number, points, kinds=(1, 7, 6), version=0x03060200):
    """Encode a frame as the demo does. Item 1 is the points, 7 their side info, 6 statistics."""
    values = {
        1: points[:, :4].astype('<f4').tobytes(),
        7: (points[:, 4:] * 10).round().astype('<i2').tobytes(),
        6: bytes(range(24)),
    }
    items = [struct.pack('<II', k, len(values[k])) + values[k] for k in kinds if values[k]]
    length = -(-(40 + sum(map(len, items))) // 32) * 32
    header = struct.pack('<4H', 0x0102, 0x0304, 0x0506, 0x0708)
    header += struct.pack('<8I', version, length, 0xA6843, number, 99, len(points), len(items), 0)
    return b''.join([header, *items]).ljust(length, b'\x0f')


class Cable:
    """A pseudo-terminal. `port` is the computer's end."""

    def __init__(self):
        self.board_end, self._other = os.openpty()
        self.port, self.is_plugged = os.ttyname(self._other), True

    def send(self, data):
        assert os.write(self.board_end, data) == len(data)

    def unplug(self):
        if self.is_plugged:
            self.is_plugged = False
            os.close(self.board_end)
            os.close(self._other)


class Board:
    """A board that was just powered up, and follows the rules of the demo in TI's SDK 3.x.

    It sends data only between sensorStart and sensorStop, and starts only after a whole
    configuration. It halts if the settings that only a reset can change are changed.

    Attributes:
        data, commands: Its two ports.
        received: The commands so far.
        settings: The configuration that it is running with.
        stray_bytes: Bytes that arrive just before a command, by the number of commands before it.
            Empty lines count as commands.
        answers: Replacements for its answers, by command. None means no answer.
        deaf_lines: The number of lines that it misses, as if it were still starting up.
    """

    NEEDED = frozenset(line.split()[0] for line in CONFIG.splitlines()[2:-1])
    FIXED = ('channelCfg', 'adcCfg', 'lowPower')

    def __init__(self):
        self.data, self.commands = Cable(), Cable()
        self.received, self.stray_bytes, self.answers, self.deaf_lines = [], {}, {}, 0
        self.is_running = self.has_halted = False
        self.settings, self._pending, self._unplugged = {}, {}, threading.Event()
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def execute(self, line):
        """Carry out a command, and return the answer."""
        name = line.split()[0]
        if name == 'sensorStop':
            if not self.is_running:
                return 'Ignored: Sensor is already stopped\n\rDone'
            self.is_running, self._pending = False, {}
        elif name == 'sensorStart':
            if self.is_running:
                return 'Ignored: Sensor is already started\n\rDone'
            if self._pending.keys() != self.NEEDED:
                return 'Error: Full configuration must be provided\n\rError -1'
            if any(self.settings.get(x, self._pending[x]) != self._pending[x] for x in self.FIXED):
                self.has_halted = True
                return 'Exception: ./mss/mmw_cli.c, line 288.'
            self.is_running, self.settings = True, dict(self._pending)
        elif name in self.NEEDED:
            self._pending[name] = line
        elif name != 'flushCfg':
            return f"'{name}' is not recognized as a CLI command"
        return 'Done'

    def _serve(self):
        port, unread = self.commands.board_end, b''
        while (ready := select.select([port], [], [], 0.02)[0]) or not self._unplugged.is_set():
            if ready:
                *lines, unread = (unread + os.read(port, 1024)).split(b'\n')
                for line in lines:
                    self._answer(line.decode())

    def _answer(self, line):
        self.deaf_lines -= 1
        if self.has_halted or self.deaf_lines >= 0:
            return
        heard = self.stray_bytes.get(len(self.received), b'').decode('latin-1') + line
        self.received.append(line)
        if line in self.answers:
            answer = self.answers[line]
        else:
            answer = self.execute(heard) if heard.strip() else ''
        if answer is None:
            return
        self.commands.send(f'{line}\n{answer}\n\rmmwDemo:/>'.encode('latin-1'))

    def unplug(self):
        self._unplugged.set()
        self._thread.join()
        self.data.unplug()
        self.commands.unplug()


class Sender(threading.Event):
    """A stop event. Whenever the source checks it, a running board sends its next piece of data."""

    def __init__(self, board, pieces):
        super().__init__()
        self.board, self.pieces = board, iter(pieces)

    def is_set(self):
        if self.board.is_running and (piece := next(self.pieces, None)):
            self.board.data.send(piece)
        return super().is_set()


class Given(LiveSource):
    """Yields the given frames, with times 0.1 s apart, and then raises any `failure`."""

    def __init__(self, frames, channels=('doppler', 'snr', 'noise'), failure=None):
        super().__init__(channels)
        self._frames, self._failure, self.has_ended = frames, failure, threading.Event()

    def frames(self, stop):
        try:
            yield from ((points, 1.7e9 + n / 10) for n, points in enumerate(self._frames))
        finally:
            self.has_ended.set()
        if self._failure:
            raise self._failure


class Recognizer:
    """Takes each run of non-empty frames for an action, whose label is the run's length."""

    def __init__(self, channels=('doppler',), has_events=True):
        reader = RecordingReader(channels=channels)
        self.inferencer = SimpleNamespace(reader=reader, checkpoint='a.onnx')
        self.has_events, self.needs_empty_frames, self.delay = has_events, False, PATIENCE
        self.pushed, self._run = [], []

    def push(self, frame, timestamp):
        self.pushed.append((frame, timestamp))
        if not len(frame):
            return self.flush() | {'final': True}
        self._run.append(timestamp)
        return {'final': False, 'pred_label': len(self._run)}

    def flush(self):
        run, self._run = self._run, []
        return {'final': bool(run), 'pred_label': len(run) or -1, 'pred_scores': np.ones(2)}
