"""A TI board on pseudo-terminals, a source of given frames, and a recognizer without a model."""

import os
import select
import struct
import threading
from types import SimpleNamespace

import numpy as np

from fourdet.io import RecordingReader
from fourdet.runtime.live import LiveSource

PATIENCE = 60  # Seconds after which a test fails, and hangs no longer.


def radar_points(count, seed=0):
    """x, y, z, Doppler, and SNR and noise in whole steps of 0.1 dB."""
    rng = np.random.default_rng(seed)
    measured = rng.normal([0, 1.5, 0, 0], 0.3, (count, 4))
    return np.hstack([measured, rng.integers(50, 900, (count, 2)) / 10]).astype(np.float32)


def packet(number, points, kinds=(1, 7, 6), version=0x03060200):
    """As the demo sends a frame: 1 is points, 7 their side info, and 6 statistics."""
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


class CommandLine(Cable):
    """Echoes each command and answers it as the demo does, or as `answers` says."""

    def __init__(self):
        super().__init__()
        self.commands, self.answers, self._done = [], {}, threading.Event()
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def _serve(self):
        pending = b''
        while (
            ready := select.select([self.board_end], [], [], 0.02)[0]
        ) or not self._done.is_set():
            if ready:
                *lines, pending = (pending + os.read(self.board_end, 1024)).split(b'\n')
                for line in map(bytes.decode, lines):
                    self.commands.append(line)
                    self.send(f'{line}\n{self.answers.get(line, "Done")}\n\rmmwDemo:/>'.encode())

    def unplug(self):
        self._done.set()
        self._thread.join()
        super().unplug()


class Given(LiveSource):
    """Gives these frames, ten a second by their times, and then raises any `failure`."""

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
    """An action is a run of frames with points, and its label is their number."""

    def __init__(self, channels=('doppler',), has_events=True):
        self.inferencer = SimpleNamespace(reader=RecordingReader(channels=channels))
        self.has_events = has_events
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
