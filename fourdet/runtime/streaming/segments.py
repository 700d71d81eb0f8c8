"""The stream policy for action segmenters, which labels each frame after a fixed delay."""

from collections import deque

import numpy as np

from fourdet.labels import IGNORE_LABEL
from fourdet.transforms import WindowFrames

from ..predictor import Predictor
from ..tasks import Sample
from ..tasks.base import best_class
from .buffer import Frame, FrameBuffer, Timeline, as_video
from .faults import StreamLog
from .policy import Answer, Policy, Settings, idle


class SegmentPolicy(Policy):
    """Runs the model on the same windows as offline inference, each as soon as it is full.

    A frame is labelled once no later window can change its scores, so the scores equal the offline
    ones. A refused window gets scores of NaN, which leaves all its frames without a label.
    """

    name = 'segments'

    def __init__(self, predictor: Predictor, settings: Settings, log: StreamLog) -> None:
        super().__init__(predictor, settings, log)
        self._sampler: WindowFrames = self.require_sampler(WindowFrames, 'an action segmenter')
        span, step = self._sampler.span, self._sampler.step
        # A frame that is in no window gets the scores of the nearest frame that is. This is the
        # largest distance between the two.
        self._reach = max(self._sampler.stride, step - span + 1) - 1
        self._wait = span + self._reach
        self.frames = FrameBuffer(self._wait + 1)
        self._windows: deque[Sample] = deque()
        self._finished: deque[Answer] = deque()
        self._timeline = Timeline()
        # The segment in progress: its first and last frame, its label and the sum of its scores.
        self._ends: tuple[Frame, Frame] | None = None
        self._label, self._score_sums = IGNORE_LABEL, np.zeros(0)
        self._noted: Answer = {}
        self._refusal: Answer = {}
        self._taken = self._labelled = 0

    @property
    def delay(self) -> float:
        return self._wait / self.predictor.reader.fps

    def take(self, frame: Frame) -> Answer:
        self.frames.append(frame)
        self._timeline.add(frame)
        self._taken += 1
        window, rest = divmod(self._taken - self._sampler.span, self._sampler.step)
        if window >= 0 and not rest:
            self._run_window(window)
        self._label_up_to(self._taken - self._wait)
        if self._finished:
            return self._finished.popleft()
        if self._ends is None:
            return idle()
        place = {'frame': self._ends[1].number}
        if self._label == IGNORE_LABEL:
            return idle() | place | self._refusal
        best = best_class(self._mean_scores(*self._ends), self.predictor.spec.classes)
        return (best | {'final': False} if self.is_event(best) else idle()) | place

    def restart(self) -> None:
        if not self._taken:
            return
        window, rest = divmod(self._taken - self._sampler.span, self._sampler.step)
        if window < 0 or (rest and self._sampler.cover):
            self._run_window(max(window + 1, 0))
        self._label_up_to(self._taken)
        self._end_segment()
        self.frames.clear()
        self._windows.clear()
        self._timeline = Timeline()
        self._taken = self._labelled = 0

    def flush(self) -> Answer:
        self.restart()
        if self._finished:
            return self._finished.popleft()
        refusal, self._refusal = self._refusal, {}
        return idle() | refusal

    def _run_window(self, number: int) -> None:
        """Run the model on the latest frames, which form the stream's window ``number``."""
        video = as_video(list(self.frames)[-self._sampler.span :])
        screening, notes = self.screened(video)
        if 'refused' in notes:
            self._refusal = notes
            indices = self._sampler.choose(len(video), 0, np.random.default_rng(0))
            unknown = np.full((len(indices), len(self.predictor.spec.classes)), np.nan)
            sample: Sample = {'frame_indices': indices, self.predictor.task.prediction: unknown}
        else:
            self._noted |= notes
            (sample,) = self.predictor.predict_part(screening.apply(video), range(1), number)
        places = sample['frame_indices'] + self._taken - len(video)
        self._windows.append({**sample, 'frame_indices': places})

    def _label_up_to(self, stop: int) -> None:
        if stop <= self._labelled:
            return
        first = int(self._windows[0]['frame_indices'][0])
        length = self._taken - first
        scores = self.predictor.task.merge(
            {**window, 'frame_indices': window['frame_indices'] - first, 'video_length': length}
            for window in self._windows
        )
        for place in range(self._labelled, stop):
            self._extend(self.frames[place - self._taken], scores[place - first])
        self._labelled = stop
        # Keep a window until the next one starts, since the frames in between need its scores.
        while len(self._windows) > 1 and (
            self._windows[0]['frame_indices'][-1] < stop - self._reach
            and self._windows[1]['frame_indices'][0] <= stop
        ):
            self._windows.popleft()

    def _extend(self, frame: Frame, scores: np.ndarray) -> None:
        label = IGNORE_LABEL if np.isnan(scores).any() else int(scores.argmax())
        if self._ends and self._label != label:
            if self._label == IGNORE_LABEL and self._is_sound():
                self._refusal = {}
            self._end_segment()
        if self._ends is None:
            self._ends, self._label, self._score_sums = (frame, frame), label, scores
        else:
            self._ends, self._score_sums = (self._ends[0], frame), self._score_sums + scores

    def _mean_scores(self, first: Frame, last: Frame) -> np.ndarray:
        return self._score_sums / (last.number - first.number + 1)

    def _is_sound(self) -> bool:
        return not np.isnan(self._windows[-1][self.predictor.task.prediction]).any()

    def _end_segment(self) -> None:
        ends, self._ends = self._ends, None
        if ends is None or self._label == IGNORE_LABEL:
            return
        scores = self._mean_scores(*ends)
        if self.is_event(best := best_class(scores, self.predictor.spec.classes)):
            whole = {'pred_scores': scores.tolist(), **self._timeline.span(*ends)}
            self._finished.append({**best, 'final': True, **whole, **self._noted})
            self._noted = {}
