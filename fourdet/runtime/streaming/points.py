"""The stream policy for semantic segmenters, which labels each frame's points immediately."""

from functools import partial

import numpy as np

from fourdet.labels import IGNORE_LABEL
from fourdet.transforms import PastFrames

from ..predictor import Predictor
from ..tasks.semantic_segmentation import PointLabelling
from .buffer import Frame, FrameBuffer, as_video
from .faults import StreamLog
from .policy import Answer, Policy, Settings


class PointPolicy(Policy):
    """Runs the model on the same clips that the newest frame would get offline."""

    name, has_events = 'points', False

    def __init__(self, predictor: Predictor, settings: Settings, log: StreamLog) -> None:
        super().__init__(predictor, settings, log)
        sampler: PastFrames = self.require_sampler(PastFrames, 'a semantic segmenter')
        self.frames, self._views, self._taken = FrameBuffer(sampler.num_frames), sampler.views, 0

    @property
    def delay(self) -> float:
        return 0.0

    def take(self, frame: Frame) -> Answer:
        self.frames.append(frame)
        self._taken += 1
        answer = {'frame': frame.number, 'final': False}
        labels = np.full(frame.input_size, IGNORE_LABEL)
        if len(frame.points):
            video = as_video(self.frames)
            screening, notes = self.screened(video)
            if 'refused' in notes:
                return {'pred_point_labels': labels, **answer, **notes}
            newest = range((len(video) - 1) * self._views, len(video) * self._views)
            forgotten = (self._taken - len(video)) * self._views
            predict = partial(self.predictor.predict_part, clips=newest, earlier_clips=forgotten)
            merged = np.full(len(video.points), IGNORE_LABEL)
            merged[screening.rows] = PointLabelling().label_points(screening.apply(video), predict)
            labels[frame.input_rows] = merged[video.rows(-1)]
            answer |= notes
        return {'pred_point_labels': labels, **answer}

    def restart(self) -> None:
        self.frames.clear()
        self._taken = 0

    def flush(self) -> Answer:
        self.restart()
        return {'final': False}
