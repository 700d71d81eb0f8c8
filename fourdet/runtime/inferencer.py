"""Computes predictions and features for recordings, given only a model's file."""

import dataclasses
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fourdet.errors import FourdetError
from fourdet.io import Recording, RecordingReader

from .backends import open_backend
from .predictor import Predictor
from .screening import (
    NOTHING_FOUND,
    InputWarning,
    Screening,
    has_model_bounds,
    read_within_bounds,
    with_scale,
)
from .streaming.recorded import find_events, screen_recording
from .subjects import SceneOption, SceneStage, of_subject, unthinned
from .tasks.base import time_span


class Inferencer:
    """Runs a model on recordings, after preparing them exactly as its test pipeline did.

    An input is a path, a ``[T, N, 3 + F]`` or ``[T, H, W]`` array, or a list of ``[n, 3 + F]``
    frames. ``docs/inference.md`` lists the keys of each task's result.

    Each input is compared with the training data. If it is clearly wrong, for example in its unit
    or its axes, its result has the reasons in ``refused`` and no prediction. Smaller differences
    and unit conversions are listed in ``warnings``. Both are also raised as Python warnings.

    Args:
        checkpoint: A checkpoint's file, work directory or http(s) URL, or the name of included
            weights. It may also be a ``.onnx`` file from ``fourdet export``, which needs no torch.
        device: Where the model runs, such as ``'cuda'``.
        imports: The modules of any plugins that the model uses.
        reader: Settings of :class:`~fourdet.io.RecordingReader` that override the model's own.
        scene: True, or settings of :class:`~fourdet.scene.SceneSettings`, if the inputs show a
            fixed sensor's whole view. A result then has ``subjects``, each with its ``track``,
            ``box``, time span and prediction. The default is the setting stored in the model.
        empty_scene: A recording of the same view without any subjects. It implies ``scene``.
        insist: Predict even for input that would be refused, and only warn about it.

    Attributes:
        spec: The model's task, classes, reader and pipeline.

    Example:
        >>> (result,) = Inferencer('msr')('a11_s07_e01_sdepth.mat')  # doctest: +SKIP
        >>> result['pred_class']  # doctest: +SKIP
        'two-hand wave'
    """

    def __init__(
        self,
        checkpoint: str | Path,
        device: Any = 'cpu',
        imports: Sequence[str] = (),
        reader: Mapping[str, Any] | None = None,
        *,
        scene: SceneOption = None,
        empty_scene: Any = None,
        insist: bool = False,
    ) -> None:
        backend = open_backend(checkpoint, device, imports)
        self.checkpoint, self.spec, self.insist = backend.path, backend.spec, insist
        self.predictor = Predictor(backend, reader)
        self.scene = SceneStage.from_option(scene, self.spec.scene, self.reader, empty_scene)
        frames = self.predictor.pipeline.num_frames or 1
        if self.spec.reader.poses and not self.reader.poses and frames > 1:
            warnings.warn(
                'The model was trained on frames that were aligned by their poses. Without poses, '
                'its predictions are only valid for a sensor that stands still.',
                stacklevel=2,
            )
        if self.spec.unconverted and not self.spec.profile:
            warnings.warn(
                'The model has no profile of its training data to check inputs against. Give '
                f'it points with the same axes and unit as {self.spec.unconverted}.',
                stacklevel=2,
            )

    @property
    def model(self) -> Any:
        """The torch module, or ONNX Runtime's session."""
        return self.predictor.backend.model

    @model.setter
    def model(self, model: Any) -> None:
        self.predictor.backend.model = model

    @property
    def reader(self) -> RecordingReader:
        """The reader that is used for the inputs."""
        return self.predictor.reader

    @reader.setter
    def reader(self, reader: RecordingReader) -> None:
        self.predictor.reader = reader

    def __call__(
        self, inputs: Any, batch_size: int = 8, timestamps: Sequence[float] | None = None
    ) -> list[dict[str, Any]]:
        """Predict for one input or a list of inputs, and return one result for each.

        Args:
            batch_size: The number of clips that go through the model at once.
            timestamps: The ``[T]`` times of an array's frames, in seconds. By default they are
                computed from the frame rate.
        """
        predictor, results = self.predictor.with_batch_size(batch_size), []
        predictor.task.check_can_answer(predictor)
        for name, recording, screening in self._read(inputs, timestamps):
            with _naming(name):
                result = self._notes(name, screening)
                if 'refused' not in result:
                    answer = self._result(name, recording, predictor)
                    result = _with_notes(answer, result)
            results.append({'input': name, **result})
        return results

    def _result(self, name: str, recording: Recording, predictor: Predictor) -> dict[str, Any]:
        if self.scene:
            return {'subjects': list(self._answers(name, recording, predictor))}
        answers = []
        for part in predictor.task.split(recording, predictor):
            (answer,) = self._answers(name, *part)
            if 'refused' in answer:
                return answer
            answers.append(answer)
        return predictor.task.join(answers, predictor)

    def _answers(self, name: str, whole: Recording, predictor: Predictor) -> Iterator[dict]:
        """Yield an answer for each subject or, without the scene stage, a single answer."""
        for subject, notes, recording in self._screened(name, whole):
            answer = {} if 'refused' in notes else predictor.task.answer(recording, predictor)
            if answer and predictor.is_long(recording.video):
                answer['segments'], left_out = find_events(recording, predictor, self.insist)
                notes = _with_notes(self._notes(name, left_out), notes)
            yield notes | (of_subject(subject, answer) if subject else answer)

    def embed(
        self,
        inputs: Any,
        batch_size: int = 8,
        timestamps: Sequence[float] | None = None,
        whole: bool = False,
    ) -> list[dict[str, Any]]:
        """Compute a ``[C]`` ``feature`` of length 1 for each input.

        If the reader has a ``split_gap``, each stretch between pauses gets its own row. With
        ``scene``, each subject gets its own rows, which also have its ``track`` and ``box``. A
        refused input or subject gets one row without a ``feature``.

        Args:
            whole: Do not cut the inputs at their pauses, even if the reader has a ``split_gap``.
        """
        predictor, rows = self.predictor.with_batch_size(batch_size), []
        for name, recording, screening in self._read(inputs, timestamps):
            with _naming(name):
                notes = self._notes(name, screening)
                found = (
                    [{}]
                    if 'refused' in notes
                    else self._features(name, recording, predictor, whole)
                )
                rows += [{'input': name, **_with_notes(row, notes)} for row in found]
        return rows

    def _features(
        self, name: str, recording: Recording, predictor: Predictor, whole: bool
    ) -> Iterator[dict[str, Any]]:
        for subject, notes, part in self._screened(name, recording):
            if 'refused' in notes:
                yield notes | subject
                continue
            video = part.video
            for piece in [(0, len(video))] if whole else self.reader.pieces(video):
                row = {**time_span(part, *piece), 'feature': predictor.embed(video.cut(*piece))}
                yield notes | (of_subject(subject, row) if subject else row)

    def read_again(self, result: Mapping[str, Any], **options: Any) -> Recording:
        """Read a result's file again, so that the model's bounds keep the same points.

        Args:
            options: Further arguments of :meth:`~fourdet.io.RecordingReader.read`.
        """
        factor = result.get('scale', 1) if has_model_bounds(self.predictor) else 1
        return with_scale(self.reader, factor).read(result['input'], **options)

    def _read(self, inputs: Any, timestamps: Any) -> Iterator[tuple[str, Recording, Screening]]:
        """Yield each input's name, its recording, and any problems found while reading it."""

        def is_frame(item: Any) -> bool:
            return hasattr(item, 'ndim') and item.ndim <= 2

        several = isinstance(inputs, list | tuple) and not (inputs and is_frame(inputs[0]))
        for place, item in enumerate(inputs if several else [inputs]):
            name = os.fspath(item) if isinstance(item, str | os.PathLike) else f'array {place}'
            if self.scene:
                yield name, unthinned(self.reader).read(item, timestamps), NOTHING_FOUND
            else:
                yield name, *read_within_bounds(item, timestamps, self.predictor)

    def _screened(self, name: str, whole: Recording) -> Iterator[tuple[dict, dict, Recording]]:
        """Compare a recording, or each of its subjects, with the training data.

        Yields the subject's description (empty without the scene stage), the ``warnings`` and
        ``refused``, and the recording as the model should see it.
        """
        parts = self.scene.subjects(whole, self.reader.max_points) if self.scene else [({}, whole)]
        for subject, recording in parts:
            screening = screen_recording(recording, self.predictor)
            video, rows = screening.apply(recording.video), recording.input_rows[screening.rows]
            where = f'track {subject["track"]} of {name}' if subject else name
            seen = dataclasses.replace(recording, video=video, input_rows=rows)
            yield subject, self._notes(where, screening), seen

    def _notes(self, where: str, screening: Screening) -> dict[str, Any]:
        def announce(_: str, text: str) -> str:
            warnings.warn(message := f'In {where}, {text}.', InputWarning, stacklevel=2)
            return message

        return screening.notes(announce, self.insist)


def _with_notes(answer: dict[str, Any], notes: dict[str, Any]) -> dict[str, Any]:
    """Add notes to an answer. Their warnings come before the answer's own."""
    joined = [*notes.get('warnings', ()), *answer.get('warnings', ())]
    return notes | answer | ({'warnings': joined} if joined else {})


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except FourdetError as error:
        raise FourdetError(f'Cannot run the model on {name}: {error}') from error
