"""A TI mmWave board on its two serial ports: one takes commands, and one sends points."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event
from typing import Any

from fourdet.errors import FourdetError
from fourdet.io.formats.ti import CHANNELS, PacketParser
from fourdet.io.sources import reading
from fourdet.io.tables import open_text

from .source import LiveSource, TimedFrame, register_source

_COMMAND_BAUD = 115200
_SECONDS_A_READ = 0.05
# Packets that come in one read still get times that differ.
_SMALLEST_STEP = 1e-4


@register_source
class TIMmWave(LiveSource):
    """The points of a board that runs the out-of-box demo of TI's mmWave SDK 3.x.

    It gives x, y and z in metres, ``doppler`` in m/s, and ``snr`` and ``noise`` in dB. A frame's
    time is the Unix time of its arrival. It needs pyserial, and has met no real board.

    Args:
        port: The data port, such as ``/dev/ttyACM1`` or ``COM4``.
        config: A ``.cfg`` file to send first. Without one, the board must be running already.
        command_port: Where that file goes, such as ``/dev/ttyACM0``.
        baud: The data port's rate.
        timeout: So many seconds without a usable packet, or an answer to a command, are an error.

    Example:
        >>> board = TIMmWave('/dev/ttyACM1')
        >>> board.channels
        ['doppler', 'snr', 'noise']
    """

    name = 'ti-mmwave'

    def __init__(
        self,
        port: str,
        config: str | Path | None = None,
        command_port: str | None = None,
        baud: int = 921600,
        timeout: float = 5.0,
    ) -> None:
        super().__init__(CHANNELS)
        if not port:
            raise FourdetError(f"Name the board's data port, as in {self.name}:/dev/ttyACM1.")
        if bool(config) != bool(command_port):
            raise FourdetError('config is sent to command_port: give both, or neither.')
        if not (baud > 0 and timeout > 0):
            raise FourdetError(f'baud and timeout must be above 0, got {baud} and {timeout}.')
        self.port, self.config, self.command_port = port, config, command_port
        self.baud, self.timeout = baud, timeout
        self._commands = _commands_in(Path(config).expanduser()) if config else {}

    def frames(self, stop: Event) -> Iterator[TimedFrame]:
        parser, received, waited, seconds = PacketParser(self.dropped), 0, 0.0, 0.0
        unix_offset = time.time() - time.monotonic()  # The wall clock may be set back later.
        with self._started(stop), _opened(self.port, self.baud) as port:
            while not stop.is_set():
                before, data = time.monotonic(), port.read(port.in_waiting or 1)
                now, received = time.monotonic(), received + len(data)
                waited += min(now - before, _SECONDS_A_READ)  # More is our own delay.
                for points in parser.feed(data):
                    seconds = max(unix_offset + now, seconds + _SMALLEST_STEP)
                    yield points, seconds
                    waited, received = 0.0, 0
                if waited > self.timeout:
                    raise FourdetError(self._why_no_packet(received))

    def _why_no_packet(self, received: int) -> str:
        if not received:
            return (
                f'{self.port} has sent nothing for {self.timeout:g} s. Check that it is the data '
                'port, and that the board was started: see the options config and command_port.'
            )
        causes = ''.join(f' Frames came {cause}.' for cause, _ in self.dropped.most_common(1))
        return (
            f'{self.port} has sent {received:,} bytes in {self.timeout:g} s, and no usable packet.'
            f"{causes} Check that the board runs SDK 3.x's out-of-box demo, at {self.baud} baud."
        )

    @contextmanager
    def _started(self, stop: Event) -> Iterator[None]:
        """Send the configuration, if there is one, and stop the board afterwards."""
        if not self.command_port:
            yield
            return
        with _opened(self.command_port, _COMMAND_BAUD) as port:
            for line, command in self._commands.items():
                if not stop.is_set() and (fault := self._send(port, command)):
                    raise FourdetError(f'Line {line} of {self.config}, {command!r}, got {fault}.')
            try:
                yield
            finally:
                with suppress(OSError):  # It may be unplugged.
                    port.write(b'sensorStop\n')

    def _send(self, port: Any, command: str) -> str | None:
        """Wait for the board's ``Done``. Returns what came in its place, if anything did."""
        port.write(f'{command}\n'.encode())
        deadline, reply = time.monotonic() + self.timeout, b''
        while time.monotonic() < deadline:
            reply += port.read(port.in_waiting or 1)
            *lines, _ = (line.strip() for line in reply.decode(errors='replace').split('\n'))
            for line in lines:
                if line == 'Done':
                    return None
                if line.startswith(('Error', 'Exception')) or 'is not recognized' in line:
                    return f'the answer {line!r}'
        return f'no answer from {self.command_port}: check that this is the command port'


def _commands_in(path: Path) -> dict[int, str]:
    """A ``.cfg`` file's commands by their line numbers. ``%`` or ``#`` begins a comment."""
    with reading(path), open_text(path) as stream:
        lines = [' '.join(re.split('[%#]', line)[0].split()) for line in stream]
        if not any(line.startswith('sensorStart') for line in lines):
            raise ValueError('it has no sensorStart, so the board would send nothing')
    return {number: line for number, line in enumerate(lines, 1) if line}


@contextmanager
def _opened(name: str, baud: int) -> Iterator[Any]:
    """A serial port, whose faults become errors that name it."""
    try:
        from serial import Serial
    except ImportError as error:
        raise FourdetError('A serial port needs a library: pip install pyserial') from error
    try:
        port = Serial(name, baud, timeout=_SECONDS_A_READ, write_timeout=1, exclusive=True)
    except (OSError, ValueError) as error:
        cause = getattr(error, 'strerror', None) or error
        raise FourdetError(f'Cannot open the serial port {name}: {cause}.') from error
    with port:
        try:
            yield port
        except OSError as error:
            raise FourdetError(f'Lost {name}. Is its cable unplugged? ({error})') from error
