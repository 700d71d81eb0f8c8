"""The base class of live sources, their lookup by name, and a source that replays a recording."""

import dataclasses
import inspect
import math
import time
import warnings
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from threading import Event
from typing import Any, TypeVar

import numpy as np

from fourdet.errors import FourdetError
from fourdet.io import RecordingReader
from fourdet.io.clock import typical_step

TimedFrame = tuple[np.ndarray, float]
"""``[n, 3 + F]`` points, and their time in seconds."""

# When a replay fills in a pause, it inserts at most this many empty frames. That is enough to end
# any action, and limits the cost of a frame counter that jumps far ahead.
_MOST_FRAMES_FILLED_IN = 600


class LiveSource(ABC):
    """Yields a sensor's frames as they are measured.

    The first argument of a subclass is the sensor's address, from ``NAME:ADDRESS``.

    Args:
        channels: The names of the columns besides x, y and z.

    Attributes:
        name: The ``NAME`` in ``NAME:ADDRESS``.
        can_wait: Whether the source can hold back its next frame until it is asked for. A file can,
            but a sensor cannot.
        sends_every_frame: Set this if the source yields empty frames too, each with a reliable
            time. Otherwise a silence of the source is taken to mean that it sees nothing.
        dropped: The number of frames that the source has lost, by cause.

    Example:
        >>> class Spark(LiveSource):
        ...     name = 'spark'
        ...     def __init__(self, address):
        ...         super().__init__(channels=['heat'])
        ...     def frames(self, stop):
        ...         while not stop.wait(0.1):
        ...             yield np.ones((1, 4)), time.time()
    """

    name: str
    can_wait = False
    sends_every_frame = False

    def __init__(self, channels: Sequence[str] = ()) -> None:
        self.channels = list(channels)
        self.dropped: Counter[str] = Counter()

    @abstractmethod
    def frames(self, stop: Event) -> Iterator[TimedFrame]:
        """Open the device, yield ``[n, 3 + F]`` points with their seconds, and close it.

        Return soon after ``stop`` is set. Raise ``FourdetError`` if the device fails.
        """


SOURCES: dict[str, type[LiveSource]] = {}
Kind = TypeVar('Kind', bound=type[LiveSource])


def register_source(kind: Kind) -> Kind:
    """Register a subclass of :class:`LiveSource` under its ``name``."""
    if kind.name in SOURCES:
        known = SOURCES[kind.name].__module__
        warnings.warn(f'A plugin replaces the source {kind.name} from {known}.', stacklevel=2)
    SOURCES[kind.name] = kind
    return kind


def open_source(
    source: str, options: Mapping[str, Any] | None = None, reader: RecordingReader | None = None
) -> LiveSource:
    """Create the source for ``NAME:ADDRESS``. A plain path is replayed.

    Args:
        options: Further arguments of the source. Text is converted to a number if the argument's
            default is a number.
        reader: Passed to the source if it has an argument called ``reader``.
    """
    name, _, address = source.partition(':')
    if name not in SOURCES:
        path = Path(source).expanduser()
        if not (path.is_file() or path.is_dir()):
            kinds = ', '.join(f'{name}:…' for name in SOURCES)
            raise FourdetError(
                f'{source} is neither an existing recording nor one of the sources {kinds}. '
                'If a plugin defines this source, name its module with --import.'
            )
        name, address = 'replay', source
    kind: Any = SOURCES[name]
    _, *parameters = inspect.signature(kind).parameters.values()
    defaults = {parameter.name: parameter.default for parameter in parameters}
    arguments: dict[str, Any] = {'reader': reader} if 'reader' in defaults else {}
    defaults.pop('reader', None)
    for key, value in (options or {}).items():
        if key not in defaults:
            raise FourdetError(f'The source {name} has no option {key!r}, only {list(defaults)}.')
        number = type(defaults[key])
        try:
            arguments[key] = number(value) if number in (int, float) else value
        except ValueError:
            raise FourdetError(
                f'{key} must be a number such as {defaults[key]}, got {value!r}.'
            ) from None
    for key, default in defaults.items():
        if default is inspect.Parameter.empty and key not in arguments:
            raise FourdetError(f'The source {name} needs the option {key}.')
    return kind(address, **arguments)


@register_source
class Replay(LiveSource):
    """Plays a recording's frames at their original pace, with their original times.

    A radar's log skips frame numbers while nothing moves. If a recording without timestamps does
    so, empty frames are inserted in their place.

    Args:
        path: Anything that :class:`~fourdet.io.RecordingReader` reads. It is held in memory.
        speed: 2 plays twice as fast. ``inf`` yields each frame as soon as it is asked for.
        reader: Says how to read the file, and which channels. Its ``scale``, ``axes``, ``bounds``
            and ``max_points`` are not applied, because the stream does that. Nor are poses.

    Example:
        >>> np.save('take.npy', np.random.rand(5, 20, 3))
        >>> [seconds for _, seconds in LiveSession(Replay('take.npy', speed=np.inf)).frames()]
        [0.0, 0.1, 0.2, 0.3, 0.4]
    """

    name, sends_every_frame = 'replay', True

    def __init__(
        self, path: str | Path, speed: float = 1.0, reader: RecordingReader | None = None
    ) -> None:
        if not speed > 0:
            raise FourdetError(f'speed must be above 0, got {speed}.')
        left_out: dict[str, Any] = dict.fromkeys(('scale', 'axes', 'bounds', 'max_points'))
        reader = dataclasses.replace(reader or RecordingReader(), poses=False, **left_out)
        super().__init__(reader.channels)
        self.speed, self.can_wait = speed, math.isinf(speed)
        self._recording = reader.read(path)

    def frames(self, stop: Event) -> Iterator[TimedFrame]:
        began, first = time.monotonic(), self._recording.video.timestamps[0]
        for points, seconds in self._with_pauses_filled():
            if stop.wait(max(began + (seconds - first) / self.speed - time.monotonic(), 0)):
                return
            yield points, seconds

    def _with_pauses_filled(self) -> Iterator[TimedFrame]:
        video, origin = self._recording.video, self._recording.origin
        times, step = video.timestamps.tolist(), typical_step(video.timestamps)
        for place, seconds in enumerate(times):
            if place and step and not self._recording.timed:
                steps = min(round((seconds - times[place - 1]) / step), _MOST_FRAMES_FILLED_IN)
                for count in range(1, steps):
                    yield video[place][:0], times[place - 1] + count * step
            points = video[place]
            if origin.any():
                points = points + np.pad(origin, (0, len(self.channels)))
            yield points, seconds
