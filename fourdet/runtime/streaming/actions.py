"""The stream policy for classifiers: slide windows over the motion, and report the best ones."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from fourdet.io import Video

from ..predictor import Predictor
from ..screening import (
    NOTHING_FOUND,
    Screening,
    rows_without_strays,
    scaled,
    screen,
    screen_and_convert,
)
from .buffer import Frame, FrameBuffer, Timeline, as_video
from .faults import StreamLog
from .motion import LAG, MotionDetector, Stretch
from .policy import Answer, Policy, Settings, idle
from .windows import RatedWindow, Surroundings, WindowContest

# A window is a candidate only if the model finds it at least this complete.
_MIN_COMPLETENESS = 0.4
# A model without a completeness head takes a stretch between two pauses as complete, and any
# window within a stretch as this complete.
_COMPLETENESS_OF_A_PART = 0.8
# Timestamps are rounded, so times that differ by less count as equal.
_SLACK = 1e-4
_SECONDS_BETWEEN_GUESSES = 0.3
# After this many accepted actions, a single one of the wrong size is not reported as refused.
_ACCEPTED_FOR_TRUST = 3


class ActionPolicy(Policy):
    """Rates windows of several lengths while anything moves, and keeps the best that overlap.

    An event is reported once ``pause`` seconds have brought no better window. If the task cannot
    rate windows, or ``min_motion`` is 0, the only window is the whole stretch between two pauses.
    """

    name = 'actions'

    def __init__(self, predictor: Predictor, settings: Settings, log: StreamLog) -> None:
        super().__init__(predictor, settings, log)
        self._searches = predictor.task.rates_windows and bool(settings.min_motion)
        self._durations = predictor.spec.action_durations
        self._lengths = np.minimum(self._durations.window_lengths, settings.max_seconds)
        self._finished: deque[Answer] = deque()
        self._scale, self._accepted = 1.0, 0
        self.frames = FrameBuffer()
        self._forget()

    def _forget(self) -> None:
        self.frames.clear()
        self._motion, self._timeline = MotionDetector(self.settings.min_motion), Timeline()
        self._previous_end = -np.inf
        self._reset_search()

    def _reset_search(self) -> None:
        self._contest, self._guess = WindowContest(), idle()
        self._surroundings = Surroundings()
        self._whole: RatedWindow | None = None
        self._rated_until = self._checked_at = self._concluded_at = -np.inf

    @property
    def delay(self) -> float:
        return self.settings.pause

    @property
    def needs_empty_frames(self) -> bool:
        return bool(self.settings.min_motion)

    def take(self, frame: Frame) -> Answer:
        now = frame.time
        self._timeline.add(frame)
        longest = np.inf if self._searches else self.settings.max_seconds
        if self._motion.has_ended(now, self.delay, longest):
            self._end_stretch()
        if self._motion.stretch and len(self.frames) == self.frames.maxlen:
            self.log.counts['dropped_frames'] += 1
        self.frames.append(frame)
        self._motion.add(frame)
        if (stretch := self._motion.stretch) is None:
            self.frames.drop_before(now - 2 * LAG)
            self._motion.forget_before(now)
        elif self._searches:
            self._search(stretch, now)
        elif self.guesses and now - self._rated_until >= _SECONDS_BETWEEN_GUESSES:
            self._rated_until = now
            self._guess = self._conclude(self._start_of(stretch), stretch.end, final=False)
        return self._finished.popleft() if self._finished else dict(self._guess)

    def restart(self) -> None:
        self._end_stretch()
        self._forget()

    def flush(self) -> Answer:
        self._end_stretch()
        if not self._finished:
            return idle()
        # Callers flush until an answer is not final, so the events go before any refusals.
        answer = next((x for x in self._finished if x['final']), self._finished[0])
        self._finished.remove(answer)
        return answer

    def _start_of(self, stretch: Stretch) -> float:
        """Motion is noticed late, so a stretch includes some frames before it."""
        return max(stretch.start - LAG - _SLACK, self._previous_end + _SLACK)

    def _is_one_action(self, stretch: Stretch) -> bool:
        """Whether to take the stretch whole. A model without a completeness head does best so."""
        if not self._searches:
            return True
        is_short = stretch.end - stretch.start <= self._durations.long
        return is_short and not self.predictor.rates_completeness

    def _end_stretch(self) -> None:
        if (stretch := self._motion.stretch) is None:
            return
        if self._is_one_action(stretch):
            self._keep(self._conclude(self._start_of(stretch), stretch.end))
        else:
            self._rate(stretch)
            self._report(self._contest.settle(np.inf))
            if self._concluded_at == -np.inf:
                self._check_uneventful(stretch)
        self._motion.stretch, self._previous_end = None, stretch.end
        self._motion.forget_before(np.inf)
        self._reset_search()

    def _search(self, stretch: Stretch, now: float) -> None:
        """Rate the windows that end at the latest motion, and report those that have won."""
        longest = self.settings.max_seconds
        if now - self._rated_until >= self._durations.window_step - _SLACK:
            self._rate(stretch)
        if not self._is_one_action(stretch):
            self._report(self._contest.settle(now - self.delay - _SLACK, oldest=now - 2 * longest))
        if stretch.end - max(stretch.start, self._concluded_at) > longest:
            self._check_uneventful(stretch)
        needed = min(now - longest - self.delay, self._contest.earliest)
        self.frames.drop_before(needed)
        self._motion.forget_before(needed)
        self._surroundings.forget_before(needed)
        leader = self._contest.leader()
        self._guess = idle() | leader.guess if leader and self.is_event(leader.guess) else idle()

    def _rate(self, stretch: Stretch) -> None:
        """Enter the windows that end with the stretch. Until its first event, one is all of it."""
        end, whole = stretch.end, self._start_of(stretch)
        if end <= self._rated_until:
            return
        self._rated_until = end
        self._contest.withdraw(self._whole)
        starts = np.maximum(end - self._lengths[::-1] + _SLACK, whole).tolist()
        if has_whole := self._concluded_at == -np.inf and end - whole <= self.settings.max_seconds:
            starts.insert(0, whole)
        if not (frames := self._frames_in(starts[0], end)):
            return
        video = self._for_model(as_video(frames), end)
        if not (firsts := list(self._first_frames(video, starts))):
            return
        windows = [video.cut(first, len(video)) for first in firsts]
        ratings = self.predictor.task.rate_windows(windows, self.predictor)
        for first, (guess, completeness, idleness) in zip(firsts, ratings, strict=True):
            window = RatedWindow(frames[first].time, end, guess['pred_score'], guess)
            if completeness is not None:
                self._surroundings.add(window.start, window.end, idleness)
            elif has_whole and first == 0:
                self._whole = window  # It counts as complete only until the stretch grows.
                self._contest.add(window)
            completeness = _COMPLETENESS_OF_A_PART if completeness is None else completeness
            if completeness >= _MIN_COMPLETENESS:
                self._contest.add(window._replace(rank=completeness * window.rank))

    def _first_frames(self, video: Video, starts: list[float]) -> Iterator[int]:
        """Yield the first frame with points of each window that holds enough motion."""
        times, filled = video.timestamps, np.flatnonzero(np.diff(video.ends, prepend=0))
        for place in np.unique(np.searchsorted(times[filled], starts)).tolist():
            if place < len(filled) - 1 and self._motion.is_enough(times[filled[place]], times[-1]):
                yield int(filled[place])

    def _for_model(self, video: Video, now: float) -> Video:
        """Convert the unit and drop stray points, if an occasional check finds a need for that."""
        if self._latest.faults or now - self._checked_at >= self._durations.long:
            self._latest, self._checked_at = self._screen(video), now
        video = scaled(video, self._latest.scale)
        if 'strays' in self._latest.found:
            return video.keep_rows(rows_without_strays(video, self.predictor))
        return video

    def _screen(self, video: Video) -> Screening:
        """Compare frames with the training data. If they do not show their unit, keep the last."""
        screening = screen_and_convert(video, self.predictor)
        if screening.is_clean:
            self._scale = screening.scale
        elif self._scale != 1:
            return screen(scaled(video, self._scale), self.predictor).converted(self._scale)
        return screening

    def _frames_in(self, start: float, end: float) -> list[Frame]:
        """Return the frames between these times, from the first one that has points."""
        frames = [frame for frame in self.frames if start <= frame.time <= end]
        first = next((place for place, x in enumerate(frames) if len(x.points)), len(frames))
        return frames if not self.settings.min_motion and first < len(frames) else frames[first:]

    def _report(self, winners: list[RatedWindow]) -> None:
        for window in winners:
            self._concluded_at = window.end
            self._keep(self._conclude(window.start, window.end))

    def _check_uneventful(self, stretch: Stretch) -> None:
        """If motion gives no event, find out whether that is because its input must be refused."""
        start = max(self._start_of(stretch), stretch.end - self._lengths[-1])
        self._concluded_at = stretch.end
        self._keep(self._conclude(start, stretch.end, may_be_event=False))

    def _keep(self, answer: Answer) -> None:
        if answer != idle():
            self._finished.append(answer)

    def _conclude(
        self, start: float, end: float, final: bool = True, may_be_event: bool = True
    ) -> Answer:
        """Check the frames between these times, and answer as ``Inferencer`` would for them."""
        frames = self._frames_in(start, end)
        if not frames or not self._motion.is_enough(start, end):
            return idle()
        video = as_video(frames)
        screening = self._screen(video)
        assert self._motion.stretch is not None
        began = max(frames[0].time, self._motion.stretch.start)
        span = self._timeline.span(frames[0], frames[-1], began) if final else {}
        is_refused = bool(screening.faults) and not self.settings.insist
        if is_refused and not final:
            return idle()  # Part of an action may look wrong, so wait for all of it.
        if is_refused and screening.faults == {'size'} and self._accepted >= _ACCEPTED_FOR_TRUST:
            self._accepted = 0
            return idle()  # The unit has been right, so this is probably just an odd motion.
        self._accepted += final and may_be_event and not screening.faults
        if is_refused and screening.faults != {'axes'}:
            return idle() | span | self.notes_on(screening)
        if not (may_be_event or is_refused):
            self.notes_on(NOTHING_FOUND)
            return idle()
        best = self.predictor.task.answer_action(screening.apply(video), self.predictor, final)
        if doubt := self._surroundings.idleness(start, end):
            best['pred_score'] *= 1 - doubt
        if is_refused:
            # Aimless motion can look as if its axes were wrong. So report wrong axes only for
            # motion that would otherwise have been an event.
            return idle() | span | self.notes_on(screening) if self.is_event(best) else idle()
        notes = self.notes_on(screening) if final else {}
        if not self.is_event(best):
            return idle() | notes
        return best | {'final': final} | span | notes
