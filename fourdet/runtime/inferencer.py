"""Predictions and features for recordings, from a model's file alone."""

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
    screen_and_convert,
    with_scale,
)
from .subjects import SceneOption, SceneStage, of_subject, unthinned
from .tasks.base import time_span
from .tasks.embedding import Embedding


class Inferencer:
    """Reads, samples and normalises recordings as the model was tested, and runs it.

    An input is a path, a ``[T, N, 3 + F]`` or ``[T, H, W]`` array, or a list of ``[n, 3 + F]``
    frames. ``docs/deployment.md`` lists the keys of each task's result.

    Each input is compared with the training data. One that is clearly wrong, such as in its unit
    or its axes, gets no prediction: its result has the reasons in ``refused`` instead. Smaller
    differences, and a unit that was converted, are in ``warnings``. Both are also warned of.

    Args:
        checkpoint: A ``.onnx`` file from ``fourdet export``, which needs no torch. Or a
            checkpoint: a file, a work directory, an http(s) URL, or the name of shipped weights.
        device: Where the model runs, such as ``'cuda'``.
        imports: The modules of any plugins that the model uses.
        reader: Settings of :class:`~fourdet.io.RecordingReader` that replace the model's.
        scene: True, or settings of :class:`~fourdet.scene.SceneSettings`, if the inputs are a
            fixed sensor's whole view. A result then has ``subjects``, each with its ``track``,
            ``box``, time span and answer. By default the model's spec decides.
        empty_scene: A recording of that view without subjects. It implies ``scene``.
        insist: Answer for every input, and only warn where it would have been refused.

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
                'The model was trained on frames that poses had aligned. Without them, its '
                'answers hold only for a sensor that stands still.',
                stacklevel=2,
            )
        if self.spec.unconverted and not self.spec.profile:
            warnings.warn(
                'The model has no profile of its training data to check inputs against. Give '
                f'points in the axes and the unit of {self.spec.unconverted}.',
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
        """What reads the inputs."""
        return self.predictor.reader

    @reader.setter
    def reader(self, reader: RecordingReader) -> None:
        self.predictor.reader = reader

    def __call__(
        self, inputs: Any, batch_size: int = 8, timestamps: Sequence[float] | None = None
    ) -> list[dict[str, Any]]:
        """Predict for one input, or for a list of them.

        Args:
            batch_size: So many clips go through the model at once.
            timestamps: The ``[T]`` seconds of an array's frames. By default the frame rate decides.
        """
        predictor, results = self.predictor.with_batch_size(batch_size), []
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
        """One for each subject, or else one."""
        if isinstance(predictor.task, Embedding):
            predictor.task.answer(whole, predictor)  # Its error matters more than the input's.
        for subject, notes, recording in self._screened(name, whole):
            answer = {} if 'refused' in notes else predictor.task.answer(recording, predictor)
            yield notes | (of_subject(subject, answer) if subject else answer)

    def embed(
        self,
        inputs: Any,
        batch_size: int = 8,
        timestamps: Sequence[float] | None = None,
        whole: bool = False,
    ) -> list[dict[str, Any]]:
        """A ``[C]`` ``feature`` of length 1 for each input, or each stretch between its pauses.

        With ``scene`` that holds for each subject, whose rows also have its ``track`` and ``box``.
        A refused input or subject has one row, without a ``feature``.

        Args:
            whole: Take each input whole, also where the reader has a ``split_gap``.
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
        """The recording of a result's file, with the points that the model's bounds kept.

        Args:
            options: Those of :meth:`~fourdet.io.RecordingReader.read`.
        """
        factor = result.get('scale', 1) if has_model_bounds(self.predictor) else 1
        return with_scale(self.reader, factor).read(result['input'], **options)

    def _read(self, inputs: Any, timestamps: Any) -> Iterator[tuple[str, Recording, Screening]]:
        """Each input's name and recording, and what reading it has shown."""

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
        """Each subject if any are sought, any notes, and the recording as the model gets it."""
        parts = self.scene.subjects(whole, self.reader.max_points) if self.scene else [({}, whole)]
        for subject, recording in parts:
            screening = screen_and_convert(recording.video, self.predictor)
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
    """The answer with further notes, whose warnings come before its own."""
    joined = [*notes.get('warnings', ()), *answer.get('warnings', ())]
    return notes | answer | ({'warnings': joined} if joined else {})


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except FourdetError as error:
        raise FourdetError(f'No answer for {name}: {error}') from error
