"""A source's frames on their way to a file, and through a stream to events."""

import math
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from threading import Condition, Event, Thread
from typing import Any

import numpy as np

from fourdet.errors import FourdetError
from fourdet.io.columns import XYZ, column_name

from .recorder import Recorder
from .source import LiveSource, TimedFrame

_SECONDS_BETWEEN_CHECKS, _SECONDS_TO_CLOSE, _SECONDS_BETWEEN_REPORTS = 0.1, 2.0, 10.0


class LiveSession:
    """Reads a source in a thread of its own, and drops frames that the consumer is too slow for.

    A session runs once, by :meth:`events` or by :meth:`frames`.

    Args:
        source: A sensor, or a replay.
        record: A new ``.csv`` file. It also gets the frames that the consumer was too slow for.
        max_lag: A frame that has waited so many seconds is dropped.
        seconds: Stop when the frames' times have gone on for so long.
        report: Gets :meth:`summary` when frames were dropped, at most every 10 seconds.

    Attributes:
        received: How many frames the source has given.

    Example:
        >>> np.save('take.npy', np.random.rand(5, 20, 3))
        >>> session = LiveSession(Replay('take.npy', speed=np.inf), record='copy.csv')
        >>> for event in session.events(StreamingRecognizer('my.onnx')):  # doctest: +SKIP
        ...     print(event['pred_class'])
    """

    def __init__(
        self,
        source: LiveSource,
        record: str | Path | None = None,
        max_lag: float = 1.0,
        seconds: float = math.inf,
        report: Callable[[str], None] | None = None,
    ) -> None:
        if not (0 < max_lag < math.inf and seconds > 0):
            raise FourdetError(f'max_lag and seconds must be above 0, got {max_lag} and {seconds}.')
        self.source, self.record, self.seconds, self.report = source, record, seconds, report
        self.received = 0
        self._backlog, self._stop = Backlog(max_lag), Event()
        self._reported_count, self._reported_at = 0, -math.inf

    @property
    def dropped(self) -> dict[str, int]:
        """How many frames were lost, by cause."""
        causes = {**self.source.dropped, 'because the consumer was too slow': self._backlog.dropped}
        return {cause: count for cause, count in causes.items() if count}

    def summary(self) -> str:
        """The counts of frames, as a sentence."""
        causes = ', '.join(f'{count:,} {cause}' for cause, count in self.dropped.items())
        return f'Received {self.received:,} frames. Dropped {causes or "none"}.'

    def stop(self) -> None:
        """End the session as if its source had ended. Any thread may call this."""
        self._stop.set()

    def events(self, recognizer: Any) -> Generator[dict[str, Any], None, None]:
        """The final answers of a :class:`~fourdet.runtime.StreamingRecognizer` that have a class.

        Refusals come too: they have ``refused``, and the label -1. A lasting one comes once. The
        action in progress is answered at the end, also before a failed source's error.
        """
        wanted = recognizer.inferencer.reader.channels
        columns = [0, 1, 2, *(3 + place for place in _places_of(wanted, self.source.channels))]
        # Named fields are safe from a reader's layout and columns, which describe its files.
        point = np.dtype([(name, np.float64) for name in (*XYZ, *wanted)])
        failure, earlier = None, {'final': False}
        with closing(self.frames()) as frames:
            try:
                for points, seconds in frames:
                    records = np.ascontiguousarray(points[:, columns], np.float64).view(point)
                    answer = recognizer.push(records[:, 0], seconds)
                    if _is_news(answer, earlier):
                        yield answer
                    earlier = answer
            except FourdetError as error:
                failure = error
        while (answer := recognizer.flush())['final']:  # A segmenter may have several to end.
            if _is_news(answer, earlier):
                yield answer
        if _is_news(answer, earlier):
            yield answer
        if failure:
            raise failure

    def frames(self) -> Generator[TimedFrame, None, None]:
        """The ``[n, 3 + F]`` points and the seconds of each frame that is not late."""
        recorder = Recorder(self.record, self.source.channels) if self.record else None
        try:
            received = self._receive(recorder)
            yield from received if self.source.can_wait else self._through_backlog(received)
        finally:
            if recorder:
                recorder.close()

    def _receive(self, recorder: Recorder | None) -> Iterator[TimedFrame]:
        first, width = None, 3 + len(self.source.channels)
        for points, seconds in self.source.frames(self._stop):
            first = seconds if first is None else first
            if self._stop.is_set() or seconds - first >= self.seconds:
                return
            points = np.array(points) if len(points) else np.empty((0, width))
            if points.shape[1:] != (width,):
                raise FourdetError(
                    f'The source has the channels {self.source.channels}, so its frames must be '
                    f'[n, {width}], got {list(points.shape)}.'
                )
            if recorder:
                recorder.write(points, seconds)
            self.received += 1
            yield points, seconds

    def _through_backlog(self, frames: Iterator[TimedFrame]) -> Iterator[TimedFrame]:
        backlog, failures = self._backlog, []

        def fill() -> None:
            try:
                for frame in frames:
                    backlog.put(frame)
            except Exception as error:  # Raised again in the consumer's thread.
                failures.append(error)
            finally:
                backlog.finish()

        thread = Thread(target=fill, daemon=True)
        thread.start()
        try:
            while True:
                has_ended = backlog.is_finished or self._stop.is_set()
                frame = backlog.get(_SECONDS_BETWEEN_CHECKS)
                self._report_drops()
                if frame:
                    yield frame
                elif has_ended:
                    break
        finally:
            self.stop()
            thread.join(_SECONDS_TO_CLOSE)
        if failures:
            raise failures[0]

    def _report_drops(self) -> None:
        count, now = sum(self.dropped.values()), time.monotonic()
        is_due = now - self._reported_at >= _SECONDS_BETWEEN_REPORTS
        if self.report and count > self._reported_count and is_due:
            self._reported_count, self._reported_at = count, now
            self.report(self.summary())


class Backlog:
    """A queue that drops what has waited too long, so that neither delay nor memory grows.

    Args:
        max_lag: The seconds that a frame may wait.

    Attributes:
        dropped: How many waited longer.
        is_finished: Whether the last frame has been put in.
    """

    def __init__(self, max_lag: float) -> None:
        self.max_lag, self.dropped, self.is_finished = max_lag, 0, False
        self._waiting: deque[tuple[float, TimedFrame]] = deque()
        self._changed = Condition()

    def put(self, frame: TimedFrame) -> None:
        with self._changed:
            self._drop_late()
            self._waiting.append((time.monotonic(), frame))
            self._changed.notify()

    def finish(self) -> None:
        with self._changed:
            self.is_finished = True
            self._changed.notify()

    def get(self, timeout: float) -> TimedFrame | None:
        """The oldest frame that is not late, or None if none comes within so many seconds."""
        with self._changed:
            self._drop_late()
            self._changed.wait_for(lambda: self._waiting or self.is_finished, timeout)
            return self._waiting.popleft()[1] if self._waiting else None

    def _drop_late(self) -> None:
        while self._waiting and time.monotonic() - self._waiting[0][0] > self.max_lag:
            self._waiting.popleft()
            self.dropped += 1


def _is_news(answer: dict[str, Any], earlier: dict[str, Any]) -> bool:
    """Whether an answer is an event, or a refusal that the answer before it did not have."""
    if 'refused' in answer and 'refused' not in earlier:
        return True
    return bool(answer['final']) and answer.get('pred_label', 0) >= 0


def _places_of(wanted: Sequence[str], offered: Sequence[str]) -> list[int]:
    """Where each of a model's channels is among a source's. Only names decide."""
    places = {column_name(name): place for place, name in enumerate(offered)}
    if missing := [name for name in wanted if column_name(name) not in places]:
        advice = (
            'If others measure the same, in the same unit, list what the model gets with '
            '--channels. Otherwise train'
            if len(offered) >= len(wanted)
            else 'Train'
        )
        raise FourdetError(
            f'The model takes the channels {list(wanted)}, and the source has no {missing[0]!r}, '
            f'only {[*XYZ, *offered]}. {advice} on recordings of this source: see --record.'
        )
    return [places[column_name(name)] for name in wanted]
