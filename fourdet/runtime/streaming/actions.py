"""The stream policy for classifiers: find each action by its motion, and run the model on it."""

from collections import deque

import numpy as np

from ..predictor import Predictor
from ..screening import screen_and_convert
from .buffer import Frame, FrameBuffer, Timeline, as_video
from .faults import StreamLog
from .motion import LAG, MotionDetector
from .policy import Answer, Policy, Settings, idle

# If points jump just once, that looks like motion for LAG seconds. An action must last longer.
_SHORTEST_ACTION = LAG + 0.05
_SECONDS_BETWEEN_GUESSES = 0.3


class ActionPolicy(Policy):
    """An action starts when points move, and ends after a pause without motion."""

    name = 'actions'

    def __init__(self, predictor: Predictor, settings: Settings, log: StreamLog) -> None:
        super().__init__(predictor, settings, log)
        self.frames, self._motion, self._timeline = FrameBuffer(), MotionDetector(), Timeline()
        self._finished: deque[Answer] = deque()
        self._started: float | None = None
        self._last_moved = self._guessed_at = -np.inf
        self._guess = idle()

    @property
    def delay(self) -> float:
        return self.settings.pause

    @property
    def needs_empty_frames(self) -> bool:
        return bool(self.settings.min_motion)

    def take(self, frame: Frame) -> Answer:
        now, settings = frame.time, self.settings
        self._timeline.add(frame)
        if self._started is not None and (
            now - self._last_moved > settings.pause or now - self._started > settings.max_seconds
        ):
            self._end_action()
        moves, since = True, now
        if settings.min_motion:
            oldest = now - 2 * LAG if self._started is None else self._started - 2 * LAG
            moves = self._motion.measure(frame, oldest) >= settings.min_motion
            # If the motion began during the previous action, the next action starts only now.
            since = self._motion.since if self._motion.since > self._last_moved else now
        if self._started is None:
            self.frames.drop_before(since - 2 * LAG)
            self._started = since if moves else None
        elif len(self.frames) == self.frames.maxlen:
            self.log.counts['dropped_frames'] += 1
        if moves:
            self._last_moved = now
        self.frames.append(frame)
        if self._finished:
            return self._finished.popleft()
        is_due = now - self._guessed_at >= _SECONDS_BETWEEN_GUESSES
        if self.guesses and self._started is not None and is_due:
            self._guess, self._guessed_at = self._classify(final=False), now
        return dict(self._guess)

    def restart(self) -> None:
        self._end_action()
        self.frames.clear()
        self._motion, self._timeline = MotionDetector(), Timeline()
        self._last_moved = self._guessed_at = -np.inf

    def flush(self) -> Answer:
        self._end_action()
        return self._finished.popleft() if self._finished else idle()

    def _end_action(self) -> None:
        if self._started is not None:
            self._finished.append(self._classify(final=True))
        if not self.settings.min_motion:  # The next action then includes no earlier frames.
            self.frames.clear()
        self._started, self._guess = None, idle()

    def _action_frames(self, start: float, end: float) -> list[Frame]:
        frames = [frame for frame in self.frames if start - LAG <= frame.time <= end]
        if not self.settings.min_motion:
            return frames
        first = next((place for place, frame in enumerate(frames) if len(frame.points)), 0)
        return frames[first:] if end - start >= _SHORTEST_ACTION else []

    def _classify(self, final: bool) -> Answer:
        assert self._started is not None
        frames = self._action_frames(self._started, self._last_moved)
        if not any(len(frame.points) for frame in frames):
            return idle()
        video = as_video(frames)
        screening = screen_and_convert(video, self.predictor)
        span = self._timeline.span(frames[0], frames[-1], self._started) if final else {}
        is_refused = bool(screening.faults) and not self.settings.insist
        if is_refused and not final:
            return idle()  # Part of an action may look wrong, so wait for all of it.
        if is_refused and screening.faults != {'axes'}:
            return idle() | span | self.notes_on(screening)
        best = self.predictor.task.answer_action(screening.apply(video), self.predictor, final)
        if is_refused:
            # Aimless motion can look as if its axes were wrong. So report wrong axes only for
            # motion that would otherwise have been an event.
            return idle() | span | self.notes_on(screening) if self.is_event(best) else idle()
        notes = self.notes_on(screening) if final else {}
        if not self.is_event(best):
            return idle() | notes
        return best | {'final': final} | span | notes
