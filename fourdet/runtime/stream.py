"""A model on a live sensor."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fourdet.errors import FourdetError
from fourdet.io import Recording
from fourdet.io.reader import FramePreparer

from .inferencer import Inferencer
from .streaming import Answer, find_policy
from .streaming.faults import BoundsWatch, StreamLog
from .streaming.intake import Intake, recorded_frames
from .streaming.policy import idle
from .streaming.subjects import SubjectPolicy
from .subjects import SceneOption, unthinned


class _UnlessCalibrated(float):
    """A default, which a calibrated model replaces. The same number from the caller it does not."""


DEFAULT_SETTINGS = {'min_score': 0.5, 'min_motion': 0.01, 'pause': 0.8, 'max_seconds': 10.0}
_MIN_SCORE, _MIN_MOTION, _PAUSE = (
    _UnlessCalibrated(DEFAULT_SETTINGS[name]) for name in ('min_score', 'min_motion', 'pause')
)


class StreamingRecognizer:
    """Takes frames one at a time, and answers as an :class:`Inferencer` does for the same frames.

    With a classifier, an action starts when points move, and ends after a pause. An action
    segmenter labels every frame after :attr:`delay`, and a semantic segmenter every point at once.
    Memory stays flat. ``docs/streaming.md`` has the rules.

    Args:
        checkpoint, device, imports, reader, insist: As for :class:`Inferencer`.
        min_score: Below this probability the answer is ``'no action'``. This and the next two
            default to the model's own, if ``fourdet calibrate`` has stored any.
        min_motion: For a classifier, a frame is idle if a smaller share of its points has moved.
            With 0 none is, and an action lasts until :meth:`flush`, or for ``max_seconds``.
        pause: So many idle seconds end a classifier's action.
        max_seconds: A classifier's action ends at this length at the latest.
        scene, empty_scene: As for :class:`Inferencer`. A final answer then has its subject's
            ``track`` and ``box``, and every answer has ``subjects``, with each one's own.

    Example:
        >>> recognizer = StreamingRecognizer('msr')
        >>> for frame, seconds in sensor:  # doctest: +SKIP
        ...     if (answer := recognizer.push(frame, seconds))['final']:
        ...         print(answer['pred_class'])
    """

    def __init__(
        self,
        checkpoint: str | Path,
        device: Any = 'cpu',
        imports: Sequence[str] = (),
        reader: Mapping[str, Any] | None = None,
        *,
        min_score: float = _MIN_SCORE,
        min_motion: float = _MIN_MOTION,
        pause: float = _PAUSE,
        max_seconds: float = DEFAULT_SETTINGS['max_seconds'],
        scene: SceneOption = None,
        empty_scene: Any = None,
        insist: bool = False,
    ) -> None:
        self.inferencer = Inferencer(
            checkpoint, device, imports, reader, scene=scene, empty_scene=empty_scene, insist=insist
        )
        self.insist = insist
        self.min_score = self._setting('min_score', min_score)
        self.min_motion = self._setting('min_motion', min_motion)
        self.pause, self.max_seconds = self._setting('pause', pause), max_seconds
        shares = self.min_score, self.min_motion
        if not (all(0 <= share <= 1 for share in shares) and 0 < self.pause < max_seconds):
            raise FourdetError(
                'min_score and min_motion are shares up to 1, and 0 < pause < max_seconds.'
            )
        self._log = StreamLog()
        self.reset()
        self._policy.warm_up()

    @property
    def delay(self) -> float:
        """Seconds from an action's last frame to its final answer, without the computing."""
        return self._policy.delay

    @property
    def has_events(self) -> bool:
        """Whether it gives final answers. A semantic segmenter labels points, and gives none."""
        return self._policy.has_events

    @property
    def counts(self) -> dict[str, int]:
        """The ``frames`` since :meth:`reset`, their clock's faults, drops and refusals."""
        return dict(self._log.counts)

    def reset(self) -> None:
        """Forget all frames, as for another recording."""
        predictor, scene = self.inferencer.predictor, self.inferencer.scene
        self._log.reset_counts()
        self._preparer = FramePreparer(unthinned(predictor.reader) if scene else predictor.reader)
        self._watch = BoundsWatch(predictor)
        self._intake = Intake(self._preparer, self._log, self._watch)
        self._policy = find_policy(predictor)(predictor, self, self._log)
        if scene:
            self._policy = SubjectPolicy(predictor, self, self._log, scene, self._preparer)

    def push(self, frame: Any, timestamp: float | None = None, pose: Any = None) -> Answer:
        """Add ``[n, 3 + F]`` points (n may be 0), an ``[H, W]`` depth image or a ``PointCloud2``.

        Args:
            timestamp: Seconds, or a Unix time in any unit. By default a message's own stamp, and
                else the frame rate decides.
            pose: The ``[4, 4]`` matrix from a moving sensor to the world. It holds until the next.

        Returns:
            ``pred_class``, ``pred_label`` and ``pred_score``: ``'no action'`` and -1 when idle or
            unsure, and else the best guess so far. ``final`` is true once for each action, with
            the answer for the whole of it. That answer also has all classes' ``pred_scores``, any
            ``warnings``, and the ``start_frame`` and ``end_frame`` that were classified, counted
            from 0. Its ``start`` and ``end`` mean what they do for an :class:`Inferencer`: seconds
            since the first frame, with the last frame's duration included. ``sensor_start`` and
            ``sensor_end`` are the same moments on the sensor's clock. A semantic segmenter gives
            ``[n]`` ``pred_point_labels`` instead, in the frame's order, and is never ``final``.
            Frames that :class:`Inferencer` would refuse get the label -1 and ``refused``, in an
            answer that is not ``final``. The stream goes on, and answers again for sound frames.
        """
        taken, restarts = self._intake.take(frame, timestamp, pose)
        if restarts:
            self._policy.restart()
        notes = self._watch.fault.notes(self._log.warn, self.insist)
        if 'refused' in notes:  # The policy gets an empty frame, which keeps its clock going.
            self._log.counts['refusals'] += 1
            taken = replace(taken, points=taken.points[:0], input_rows=np.arange(0))
        answer = self._policy.take(taken)
        return self._unless_refused(answer | notes)

    def flush(self) -> Answer:
        """End the action in progress, as at the end of a recording, and answer for it.

        An action segmenter may have several to end. Each further call gives the next.
        """
        notes = self._watch.fault.notes(self._log.warn, self.insist)
        return self._unless_refused(self._policy.flush() | notes)

    def finish(self) -> list[Answer]:
        """All the final answers that :meth:`flush` has to give."""
        finals = []
        while (answer := self.flush())['final']:
            finals.append(answer)
        return finals

    def replay(self, recording: Recording, checks: list[Answer] | None = None) -> Iterator[Answer]:
        """The final answers for a recording from ``inferencer.reader``, after a :meth:`reset`.

        Each also has ``given_at``: the seconds from the first frame to the one that brought the
        answer, or None if only the recording's end did.

        Args:
            checks: Gets the ``warnings`` and ``refused`` of each stretch that is checked.
        """
        self.reset()
        self._log.checks = checks
        self._policy.guesses, self._preparer.origin = False, recording.origin
        for frame in recorded_frames(recording, self.inferencer.reader, self.delay):
            if (answer := self._policy.take(frame))['final']:
                yield answer | {'given_at': frame.time - frame.time_origin}
        yield from (answer | {'given_at': None} for answer in self.finish())
        self.reset()

    @staticmethod
    def _unless_refused(answer: Answer) -> Answer:
        """An action that began before its stream was refused gets no answer either."""
        if 'refused' in answer and (answer['final'] or answer.get('pred_label', -1) >= 0):
            return idle() | {'refused': answer['refused']}
        return answer

    def _setting(self, name: str, given: float) -> float:
        calibration = self.inferencer.spec.calibration
        is_default = isinstance(given, _UnlessCalibrated)
        return float(getattr(calibration, name) if is_default and calibration else given)
