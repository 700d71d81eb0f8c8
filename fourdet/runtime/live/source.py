"""Live sources: their base class, their table by name, and one that replays a recording."""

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


class LiveSource(ABC):
    """Gives frames as they are measured. A subclass's first argument is its address.

    Args:
        channels: The names of the columns beside x, y and z.

    Attributes:
        name: What stands before the colon in ``NAME:ADDRESS``.
        can_wait: Whether the next frame waits until it is asked for, as no sensor's does.
        dropped: How many frames the source has lost, by cause.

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
    """Make a subclass of :class:`LiveSource` known by its ``name``."""
    if kind.name in SOURCES:
        known = SOURCES[kind.name].__module__
        warnings.warn(f"A plugin's source {kind.name} takes the place of {known}'s.", stacklevel=2)
    SOURCES[kind.name] = kind
    return kind


def open_source(
    source: str, options: Mapping[str, Any] | None = None, reader: RecordingReader | None = None
) -> LiveSource:
    """The source that ``NAME:ADDRESS`` stands for. A path alone is replayed.

    Args:
        options: Its further arguments. Text becomes a number where the default is one.
        reader: For a source that has an argument of this name.
    """
    name, _, address = source.partition(':')
    if name not in SOURCES:
        path = Path(source).expanduser()
        if not (path.is_file() or path.is_dir()):
            kinds = ', '.join(f'{name}:…' for name in SOURCES)
            raise FourdetError(
                f'{source} is no recording, and none of the sources {kinds}. '
                "A plugin's source needs --import."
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


# By then any action has ended, and a counter that jumps far costs no more than this.
_MOST_FRAMES_FILLED_IN = 600


@register_source
class Replay(LiveSource):
    """Gives a recording's frames at their own pace, with their own times.

    Where a recording without times skips frame numbers, as a radar's log does when nothing
    moves, empty frames are filled in.

    Args:
        path: Anything that :class:`~fourdet.io.RecordingReader` reads. It is held in memory.
        speed: 2 plays twice as fast. ``inf`` gives every frame as soon as it is asked for.
        reader: How the file is read, and which channels. Its scale, axes, bounds and thinning
            are left to the stream, and poses are not applied.

    Example:
        >>> np.save('take.npy', np.random.rand(5, 20, 3))
        >>> [seconds for _, seconds in LiveSession(Replay('take.npy', speed=np.inf)).frames()]
        [0.0, 0.1, 0.2, 0.3, 0.4]
    """

    name = 'replay'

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
