"""The base class of stream policies, and the table in which they are found by name."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Protocol

import numpy as np

from fourdet.errors import FourdetError
from fourdet.io import Video
from fourdet.labels import IGNORE_LABEL, NO_ACTION

from ..predictor import Predictor
from ..screening import NOTHING_FOUND, Screening, rows_without_strays, scaled, screen_and_convert
from .buffer import Frame, FrameBuffer
from .faults import StreamLog

Answer = dict[str, Any]
_POLICIES: dict[str, type['Policy']] = {}
# A segmenter runs all the time, so only every so many of its clips meets the data profile.
_CLIPS_BETWEEN_CHECKS = 10


class Settings(Protocol):
    """Those arguments of :class:`StreamingRecognizer` that policies follow."""

    min_score: float
    min_motion: float
    pause: float
    max_seconds: float
    insist: bool


class Policy(ABC):
    """Decides when a task's model runs on a stream's frames, and what the answer is.

    A subclass is registered under its :attr:`name`, which a task gives as its ``stream_policy``.

    Attributes:
        frames: The frames that it still needs.
        guesses: Whether to run the model for answers that are not final, where that is extra work.
    """

    name: ClassVar[str]
    has_events: ClassVar[bool] = True
    """Whether it gives final answers for stretches of time, which can be printed and scored."""
    frames: FrameBuffer

    def __init_subclass__(cls) -> None:
        if 'name' in vars(cls):
            _POLICIES[cls.name] = cls

    def __init__(self, predictor: Predictor, settings: Settings, log: StreamLog) -> None:
        self.predictor, self.settings, self.log = predictor, settings, log
        self.guesses, self._clips, self._latest = True, 0, NOTHING_FOUND

    @property
    @abstractmethod
    def delay(self) -> float:
        """The seconds from a frame to the last word on it, without the time for computing."""

    @abstractmethod
    def take(self, frame: Frame) -> Answer:
        """The answer after one more frame."""

    @abstractmethod
    def restart(self) -> None:
        """Forget the frames, as time starts again. The next answers are for what that ends."""

    @abstractmethod
    def flush(self) -> Answer:
        """End what is in progress, and give the first final answer that is still due."""

    def warm_up(self) -> None:
        """Run the model once. Loading its kernels takes a second, which no frame should wait."""
        columns = 3 + len(self.predictor.reader.channels)
        trial = Video.from_frames([np.ones((1, columns))], fps=1, point_labels=[np.zeros(1)])
        list(self.predictor.predict(trial))

    def require_sampler(self, kind: type, model: str) -> Any:
        """The test pipeline's first step, if it is the one that a stream can follow."""
        if not isinstance(sampler := self.predictor.sampler, kind):
            raise FourdetError(
                f'To stream, {model} must be tested on {kind.__name__}, and '
                f'{self.predictor.backend.path} has {type(sampler).__name__}.'
            )
        return sampler

    def screened(self, video: Video) -> tuple[Screening, Answer]:
        """How a segmenter should see its next clip, and the answer's notes on it.

        What a comparison with the training data finds holds until the next one.
        """
        if not len(video.points):
            return NOTHING_FOUND, {}
        self._clips += 1
        if self._latest.faults or self._clips % _CLIPS_BETWEEN_CHECKS == 1:
            self._latest = screen_and_convert(video, self.predictor)
            return self._latest, self.notes_on(self._latest)
        scale = self._latest.scale
        rows = rows_without_strays(scaled(video, scale), self.predictor)
        screening = Screening(rows, {}) if scale == 1 else Screening(rows, {}).converted(scale)
        return screening, self.notes_on(screening)

    def notes_on(self, screening: Screening) -> Answer:
        """An answer's ``warnings`` and ``refused``. The log hears of them too."""
        notes = screening.notes(self.log.warn, self.settings.insist)
        self.log.counts['refusals'] += 'refused' in notes
        if self.log.checks is not None:
            self.log.checks.append(notes)
        return notes

    def is_event(self, best: Mapping[str, Any]) -> bool:
        """False for a prediction below ``min_score``, and for the class ``'no action'``."""
        is_sure = best.get('pred_score', 1.0) >= self.settings.min_score
        return is_sure and best.get('pred_class') != NO_ACTION


def find_policy(predictor: Predictor) -> type[Policy]:
    """The policy for the model's task."""
    task = predictor.task
    if task.stream_policy not in _POLICIES:
        raise FourdetError(
            f'{predictor.backend.path} cannot be streamed: its task is {task.name}, whose '
            f'stream_policy is not one of {sorted(_POLICIES)}. Use a classifier or a segmenter.'
        )
    return _POLICIES[task.stream_policy]


def idle() -> Answer:
    """The answer when nothing happens."""
    return {'pred_class': NO_ACTION, 'pred_label': IGNORE_LABEL, 'pred_score': 0.0, 'final': False}
