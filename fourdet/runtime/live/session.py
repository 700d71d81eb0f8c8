"""Reads a live source, records its frames, and passes them to a stream."""

import math
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from pathlib import Path
from threading import Condition, Event, Thread
from typing import Any

import numpy as np

from fourdet.errors import FourdetError
from fourdet.io.columns import XYZ

from .feed import EventFeed, find_channels
from .recorder import Recorder
from .source import LiveSource, TimedFrame

_SECONDS_BETWEEN_CHECKS, _SECONDS_TO_CLOSE, _SECONDS_BETWEEN_REPORTS = 0.1, 2.0, 10.0


class LiveSession:
    """Reads a source in its own thread, and drops frames if the consumer is too slow for them.

    A session can be run only once, with either :meth:`events` or :meth:`frames`.

    Args:
        source: A sensor or a replay.
        record: A new ``.csv`` file for the frames, including those that the consumer missed.
        max_lag: A frame is dropped once it has waited this many seconds.
        seconds: Stop this many seconds after the first frame, going by the frames' timestamps.
        report: Is called with :meth:`summary` when frames were dropped, at most every 10 seconds.

    Attributes:
        received: The number of frames that the source has yielded.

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
        """The number of frames that were lost, by cause."""
        causes = {**self.source.dropped, 'because the consumer was too slow': self._backlog.dropped}
        return {cause: count for cause, count in causes.items() if count}

    def summary(self) -> str:
        """Describe how many frames were received and dropped."""
        causes = ', '.join(f'{count:,} {cause}' for cause, count in self.dropped.items())
        return f'Received {self.received:,} frames. Dropped {causes or "none"}.'

    def stop(self) -> None:
        """End the session as if its source had ended. Any thread may call this."""
        self._stop.set()

    def events(self, recognizer: Any) -> Generator[dict[str, Any], None, None]:
        """Run a :class:`~fourdet.runtime.StreamingRecognizer` on the source, and yield its events.

        A refusal is yielded once when it begins, with ``refused`` and the label -1. The action in
        progress is finished when the source falls silent, ends or fails.
        """
        find_channels(recognizer.inferencer.reader.channels, self.source.channels)
        is_reliable = self.source.sends_every_frame or self.source.can_wait
        feed = EventFeed(recognizer, clock=None if is_reliable else time.monotonic)
        names, failure = [*XYZ, *self.source.channels], None
        with closing(self._frames_and_waits()) as frames:
            try:
                for frame in frames:
                    if frame is None:
                        yield from feed.poll()
                    else:
                        points, seconds = frame
                        yield from feed.push(dict(zip(names, points.T, strict=True)), seconds)
            except FourdetError as error:
                failure = error
        yield from feed.finish()
        if failure:
            raise failure

    def frames(self) -> Generator[TimedFrame, None, None]:
        """Yield the ``[n, 3 + F]`` points and the time of each frame that was not dropped."""
        with closing(self._frames_and_waits()) as frames:
            yield from filter(None, frames)

    def _frames_and_waits(self) -> Generator[TimedFrame | None, None, None]:
        """Yield the frames, and None at short intervals while none arrives."""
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

    def _through_backlog(self, frames: Iterator[TimedFrame]) -> Iterator[TimedFrame | None]:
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
                if frame is None and has_ended:
                    break
                yield frame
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
    """A queue that drops frames that have waited too long, so delay and memory stay bounded.

    Args:
        max_lag: The longest that a frame may wait, in seconds.

    Attributes:
        dropped: The number of frames that waited longer.
        is_finished: Whether the last frame has been added.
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
        """Remove and return the oldest frame, or None if none arrives in ``timeout`` seconds."""
        with self._changed:
            self._drop_late()
            self._changed.wait_for(lambda: self._waiting or self.is_finished, timeout)
            return self._waiting.popleft()[1] if self._waiting else None

    def _drop_late(self) -> None:
        while self._waiting and time.monotonic() - self._waiting[0][0] > self.max_lag:
            self._waiting.popleft()
            self.dropped += 1
