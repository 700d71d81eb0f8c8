"""Reads a TI mmWave board through its two serial ports, one for commands and one for data."""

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
# The board has finished answering when its command port has been quiet for this many seconds.
_SECONDS_OF_QUIET = 0.1
# The longest wait for the board to fall quiet, or to confirm the last sensorStop, in seconds.
_SECONDS_TO_SETTLE = 1.0
_UNKNOWN_COMMAND = 'is not recognized'
# Packets that arrive in the same read get times at least this many seconds apart.
_SMALLEST_STEP = 1e-4


@register_source
class TIMmWave(LiveSource):
    """Reads the points of a board that runs the out-of-box demo of TI's mmWave SDK 3.x.

    It gives x, y and z in metres, ``doppler`` in m/s, and ``snr`` and ``noise`` in dB. A frame's
    time is the Unix time of its arrival. It needs pyserial, and has not been tested with a real
    board.

    Args:
        port: The data port, such as ``/dev/ttyACM1`` or ``COM4``.
        config: A ``.cfg`` file that configures and starts the board, which is stopped again at the
            end. Leave it out only if another program has already started the board.
        command_port: The port that the configuration is sent to, such as ``/dev/ttyACM0``.
        baud: The speed of the data port.
        timeout: Raise an error after this many seconds without a usable packet, or without an
            answer to a command.

    Example:
        >>> board = TIMmWave('/dev/ttyACM1')
        >>> board.channels
        ['doppler', 'snr', 'noise']
    """

    name, sends_every_frame = 'ti-mmwave', True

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
            raise FourdetError('The options config and command_port must be given together.')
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
                waited += min(now - before, _SECONDS_A_READ)  # Any longer delay was this process's.
                for points in parser.feed(data):
                    seconds = max(unix_offset + now, seconds + _SMALLEST_STEP)
                    yield points, seconds
                    waited, received = 0.0, 0
                if waited > self.timeout:
                    raise FourdetError(self._why_no_packet(received))

    def _why_no_packet(self, received: int) -> str:
        if not received:
            advice = (
                'The board accepted its configuration, so check that this is the data port.'
                if self.config
                else 'A board sends nothing after power-up or sensorStop until it is configured. '
                'Give the options config and command_port, and check that this is the data port.'
            )
            return f'{self.port} has sent nothing for {self.timeout:g} s. {advice}'
        causes = ''.join(f' Frames came {cause}.' for cause, _ in self.dropped.most_common(1))
        return (
            f'{self.port} has sent {received:,} bytes in {self.timeout:g} s, but no usable packet.'
            f"{causes} Check that the board runs SDK 3.x's out-of-box demo, at {self.baud} baud."
        )

    @contextmanager
    def _started(self, stop: Event) -> Iterator[None]:
        """Send the configuration, if there is one, and stop the board afterwards."""
        if not self.command_port:
            yield
            return
        with _opened(self.command_port, _COMMAND_BAUD) as port:
            self._stop_board(port)
            try:
                for line, command in self._commands.items():
                    if not stop.is_set():
                        self._configure(port, line, command)
                yield
            finally:
                with suppress(OSError):  # The board may have been unplugged.
                    _send(port, 'sensorStop', min(self.timeout, _SECONDS_TO_SETTLE))

    def _stop_board(self, port: Any) -> None:
        """Make contact with the board, and stop it in case an earlier run has left it running.

        A running board would ignore the new configuration. The first attempt may fail, because the
        board may still be starting up, or may have received stray bytes while it did.
        """
        for _ in range(2):
            _clear_command_line(port)
            if (answer := _send(port, 'sensorStop', self.timeout)) == 'Done':
                return
        outcome = f'answered sensorStop with {answer!r}' if answer else 'did not answer sensorStop'
        raise FourdetError(
            f'{self.command_port} {outcome}. Check that it is the command port, and that the board '
            'is not in flashing mode. Then reset the board.'
        )

    def _configure(self, port: Any, line: int, command: str) -> None:
        """Send one line of the configuration, and raise an error unless the board accepts it."""
        answer = _send(port, command, self.timeout)
        if answer and _UNKNOWN_COMMAND in answer:  # Stray bytes may have garbled the command.
            _clear_command_line(port)
            answer = _send(port, command, self.timeout)
        if answer == 'Done':
            return
        outcome = f'answered {answer!r}' if answer else 'did not answer'
        advice = "Check that the file is complete, and was made for this board's model and SDK."
        if not answer or answer.startswith('Exception'):
            advice = (
                'It has probably halted, so reset it. That happens if channelCfg, adcCfg or '
                'lowPower differs from the first configuration since power-up.'
            )
        raise FourdetError(
            f'The board {outcome} when it was sent {command!r}, from line {line} of {self.config}. '
            f'{advice}'
        )


def _send(port: Any, command: str, timeout: float) -> str | None:
    """Send a command. Return the board's ``Done`` or its error, or None if neither comes."""
    port.write(f'{command}\n'.encode())
    deadline, reply = time.monotonic() + timeout, b''
    while time.monotonic() < deadline:
        reply += port.read(port.in_waiting or 1)
        *lines, _ = (line.strip() for line in reply.decode(errors='replace').split('\n'))
        for line in lines:
            is_error = line.startswith(('Error', 'Exception')) or _UNKNOWN_COMMAND in line
            if is_error or line == 'Done':
                return line
    return None


def _clear_command_line(port: Any) -> None:
    """End any partial line that the board has received, and discard all that it has to say."""
    port.write(b'\n')
    began = last_heard = time.monotonic()
    while time.monotonic() < min(last_heard + _SECONDS_OF_QUIET, began + _SECONDS_TO_SETTLE):
        if port.read(port.in_waiting or 1):
            last_heard = time.monotonic()


def _commands_in(path: Path) -> dict[int, str]:
    """Read a ``.cfg`` file's commands, by line number. ``%`` or ``#`` begins a comment."""
    with reading(path), open_text(path) as stream:
        lines = [' '.join(re.split('[%#]', line)[0].split()) for line in stream]
        if not any(line.startswith('sensorStart') for line in lines):
            raise ValueError('it has no sensorStart, so the board would send nothing')
    return {number: line for number, line in enumerate(lines, 1) if line}


@contextmanager
def _opened(name: str, baud: int) -> Iterator[Any]:
    """Open a serial port, and turn its failures into errors that name it."""
    try:
        from serial import Serial
    except ImportError as error:
        raise FourdetError('To read a serial port, run: pip install pyserial') from error
    try:
        port = Serial(name, baud, timeout=_SECONDS_A_READ, write_timeout=1, exclusive=True)
    except (OSError, ValueError) as error:
        cause = getattr(error, 'strerror', None) or error
        raise FourdetError(f'Cannot open the serial port {name}: {cause}.') from error
    with port:
        try:
            yield port
        except OSError as error:
            raise FourdetError(
                f'Lost the connection to {name}. Is its cable unplugged? ({error})'
            ) from error
