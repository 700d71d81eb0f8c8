"""Streams a sensor's whole view, by tracking its subjects and giving each its own policy."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np

from fourdet.errors import FourdetError
from fourdet.io.reader import FramePreparer
from fourdet.scene import SceneTracker

from ..predictor import Predictor
from ..subjects import NEEDS_FIXED_SENSOR, SceneStage, thinned
from .buffer import Frame
from .faults import StreamLog
from .policy import Answer, Policy, Settings, find_policy, idle

# A subject is only found after it has moved, so its policy also gets this many earlier seconds.
_LOOK_BACK = 1.2


@dataclass
class _Followed:
    policy: Policy
    box: list[list[float]] = field(default_factory=list)
    last_seen: float = -np.inf


class SubjectPolicy(Policy):
    """Reports the subjects' events one at a time. Every answer also lists all ``subjects``.

    Args:
        stage: The settings for finding subjects.
        preparer: The preparer of the frames, which must not thin their points.
    """

    def __init__(
        self,
        predictor: Predictor,
        settings: Settings,
        log: StreamLog,
        stage: SceneStage,
        preparer: FramePreparer,
    ) -> None:
        super().__init__(predictor, settings, log)
        if not find_policy(predictor).has_events:
            raise FourdetError(
                'A semantic segmenter labels the whole view, so it cannot be streamed with `scene`.'
            )
        self._stage, self._preparer = stage, preparer
        self._delay = self._new_policy().delay
        self._tracker: SceneTracker | None = None
        self._recent: deque[Frame] = deque()
        self._followed: dict[int, _Followed] = {}
        self._finished: deque[Answer] = deque()

    @property
    def delay(self) -> float:
        return self._delay

    def take(self, frame: Frame) -> Answer:
        if frame.center is not None:
            raise FourdetError(NEEDS_FIXED_SENSOR)
        if self._preparer.origin is None:  # All frames so far were empty.
            return self._answer([])
        if self._tracker is None:
            settings, empty_scene = self._stage.moved_to(self._preparer.origin)
            self._tracker = SceneTracker(settings, empty_scene=empty_scene)
        labels = self._tracker.push(frame.points, frame.time)
        while self._recent and frame.time - self._recent[0].time > _LOOK_BACK:
            self._recent.popleft()
        if new := sorted({*np.unique(labels[labels >= 0]).tolist()} - self._followed.keys()):
            self._follow(new, self._tracker)
        self._recent.append(frame)
        subjects = [self._feed(track, frame, labels) for track in self._followed]
        for track, followed in list(self._followed.items()):
            if frame.time - followed.last_seen > self._stage.settings.max_gap + self.delay:
                self._end_actions(track)
                del self._followed[track]
        return self._answer(subjects)

    def restart(self) -> None:
        for track in self._followed:
            self._end_actions(track)
        self._tracker, self._followed = None, {}
        self._recent.clear()

    def flush(self) -> Answer:
        ended = [answer for track in self._followed for answer in self._end_actions(track)]
        return self._answer(ended)

    def _new_policy(self) -> Policy:
        policy = find_policy(self.predictor)(self.predictor, self.settings, self.log)
        policy.guesses = self.guesses
        return policy

    def _follow(self, tracks: list[int], tracker: SceneTracker) -> None:
        recent = self._recent
        past = tracker.look_back([frame.points for frame in recent], [x.time for x in recent])
        for track in tracks:
            self._followed[track] = _Followed(self._new_policy())
            for frame, labels in zip(recent, past, strict=True):
                self._feed(track, frame, labels)

    def _feed(self, track: int, frame: Frame, labels: np.ndarray) -> Answer:
        followed, rows = self._followed[track], np.flatnonzero(labels == track)
        if len(rows):
            xyz = frame.points[rows, :3] + self._preparer.origin
            followed.box = [xyz.min(axis=0).tolist(), xyz.max(axis=0).tolist()]
            followed.last_seen = frame.time
        points = frame.points[thinned(rows, self.predictor.reader.max_points)]
        own = Frame(frame.number, frame.time, points, time_origin=frame.time_origin)
        return self._noted(track, followed.policy.take(own))

    def _end_actions(self, track: int) -> list[Answer]:
        finals = []
        while (answer := self._followed[track].policy.flush())['final']:
            finals.append(self._noted(track, answer))
        return [*finals, self._noted(track, answer)] if 'refused' in answer else finals

    def _noted(self, track: int, answer: Answer) -> Answer:
        answer = {'track': track, 'box': self._followed[track].box, **answer}
        if answer['final']:
            self._finished.append(answer)
        return answer

    def _answer(self, subjects: list[Answer]) -> Answer:
        if self._finished:
            return self._finished.popleft() | {'subjects': subjects}
        refused = next((subject for subject in subjects if 'refused' in subject), None)
        return (refused or idle()) | {'subjects': subjects}
