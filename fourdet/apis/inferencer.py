"""Predictions and features for recordings, from a checkpoint alone."""

import dataclasses
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.dataset import default_collate

from fourdet.engine.radius import radius_fault
from fourdet.errors import FourdetError
from fourdet.evaluation.segments import segments_of, stitch
from fourdet.io import Recording, Video
from fourdet.models import ActionSegmenter, SemanticSegmenter, SupervisedModel
from fourdet.structures import IGNORE_LABEL, Clip, ClipSample

from .clips import ClipMaker
from .load import init_model


class Inferencer:
    """Reads, samples and normalises recordings as the model was tested, and runs it.

    ``Inferencer('epoch_50.pth')(['wave.csv', frames])`` gives one dict for each input. An input is
    a path, a ``[T, N, 3 + F]`` or ``[T, H, W]`` array, or a list of ``[n, 3 + F]`` frames.
    ``docs/deployment.md`` lists each task's keys.

    Args:
        checkpoint, device, imports: As for :func:`init_model`.
        reader: Settings of :class:`~fourdet.io.RecordingReader` that replace the checkpoint's.
    """

    def __init__(
        self,
        checkpoint: str | Path,
        device: str | torch.device = 'cpu',
        imports: Sequence[str] = (),
        reader: Mapping[str, Any] | None = None,
    ) -> None:
        self.checkpoint, self.model = checkpoint, init_model(checkpoint, device, imports)
        features = getattr(self.model.embedder, 'point_features', 0)
        self._maker = ClipMaker(checkpoint, features, reader)
        self.reader = self._maker.reader
        if len(self.reader.channels) != features:
            raise FourdetError(
                f'{checkpoint} takes {features} channels beside xyz, not {self.reader.channels}.'
            )
        if isinstance(self.model, SemanticSegmenter):  # Every point gets a label.
            self.reader = dataclasses.replace(self.reader, max_points=None)

    def __call__(
        self, inputs: Any, batch_size: int = 8, timestamps: Sequence[float] | None = None
    ) -> list[dict[str, Any]]:
        """Predict for one input, or for a list of them.

        Args:
            batch_size: So many clips go through the model at once.
            timestamps: The ``[T]`` seconds of an array's frames. By default the frame rate decides.
        """
        if not isinstance(self.model, SupervisedModel):
            raise FourdetError(
                f'{self.checkpoint} is pre-trained, and knows no classes. Fine-tune it with '
                '`fourdet train --load-from`, or take its features with `fourdet embed`.'
            )
        return [
            {'input': name, **self._predict(recording, batch_size, seed_name)}
            for name, recording, seed_name in self._read(inputs, timestamps)
        ]

    def embed(
        self, inputs: Any, batch_size: int = 8, timestamps: Sequence[float] | None = None
    ) -> list[dict[str, Any]]:
        """A ``[C]`` ``feature`` of length 1 for each input, or each stretch between its pauses."""
        rows = []
        for name, recording, seed_name in self._read(inputs, timestamps):
            for start, stop in self.reader.pieces(recording.video):
                clips = self._maker.clips(recording.video.cut(start, stop), seed_name)
                total = torch.cat(list(map(self._encode, self._batches(clips, batch_size)))).sum(0)
                feature = torch.nn.functional.normalize(total, dim=0).numpy()
                rows.append({'input': name, **_span(recording, start, stop), 'feature': feature})
        return rows

    def _predict(self, recording: Recording, batch_size: int, seed_name: str) -> dict[str, Any]:
        if isinstance(self.model, SemanticSegmenter):
            return self._label_points(recording, batch_size)
        if isinstance(self.model, ActionSegmenter):
            return self._label_frames(recording, batch_size)
        pieces = self.reader.pieces(recording.video)
        scores = [self._scores(recording.video.cut(*p), batch_size, seed_name) for p in pieces]
        overall = np.average(scores, axis=0, weights=[stop - start for start, stop in pieces])
        result = {**self._best(overall), 'pred_scores': overall}
        if self.reader.split_gap is not None:
            result['segments'] = [
                {**_span(recording, *piece), **self._best(score)}
                for piece, score in zip(pieces, scores, strict=True)
            ]
        return result

    def _read(self, inputs: Any, timestamps: Any) -> Iterator[tuple[str, Recording, str]]:
        def is_frame(item: Any) -> bool:
            return hasattr(item, 'ndim') and item.ndim <= 2

        several = isinstance(inputs, list | tuple) and not (inputs and is_frame(inputs[0]))
        for place, item in enumerate(inputs if several else [inputs]):
            name = os.fspath(item) if isinstance(item, str | os.PathLike) else f'array {place}'
            recording = self.reader.read(item, timestamps)
            self._check_scale(name, recording.video)
            yield name, recording, self._maker.seed_name(item)

    def _check_scale(self, name: str, video: Video) -> None:
        embedder: Any = getattr(self.model.embedder, 'stages', [self.model.embedder])[0]
        if radius := getattr(embedder, 'radius', None):
            (clip,) = self._maker.clips(video.cut(*self.reader.pieces(video)[0]), most=1)
            if fault := radius_fault(clip['points'].numpy()[::4], radius, 16):
                message = (
                    f'In {name}, {fault[0]}. Are its lengths in the unit of the training data?'
                )
                warnings.warn(message, stacklevel=1)

    def _batches(self, clips: Iterable[dict], batch_size: int) -> Iterator[dict]:
        if batch_size < 1:
            raise FourdetError(f'The batch size must be at least 1, got {batch_size}.')
        clips = iter(clips)
        while batch := list(islice(clips, batch_size)):
            yield self.model.data_preprocessor(default_collate(batch))

    def _run(self, clips: Iterable[dict], batch_size: int) -> Iterator[ClipSample]:
        for batch in self._batches(clips, batch_size):
            with torch.inference_mode():
                samples = self.model(**batch, mode='predict')
            yield from samples

    @torch.inference_mode()
    def _encode(self, batch: dict) -> torch.Tensor:
        tokens = self.model.embedder(Clip.from_batch(batch))
        if isinstance(self.model, SupervisedModel):  # It was trained with the head's class token.
            tokens = self.model.head.prepare(tokens)
        return self.model.backbone(tokens).pool().float().cpu()

    def _scores(
        self, video: Video, batch_size: int, seed_name: str = '', most: int | None = None
    ) -> np.ndarray:
        """``[classes]`` mean probabilities of the video's clips."""
        samples = self._run(self._maker.clips(video, seed_name, most), batch_size)
        return np.mean([sample.pred_score.double().numpy() for sample in samples], axis=0)

    def _classify(self, video: Video, most_clips: int | None = None) -> dict[str, Any]:
        return self._best(self._scores(video, 8, most=most_clips))

    def _best(self, scores: np.ndarray) -> dict[str, Any]:
        label = int(scores.argmax())
        score = float(scores[label])
        return {'pred_class': self._class_name(label), 'pred_label': label, 'pred_score': score}

    def _class_name(self, label: int) -> str:
        classes = self.model.classes or ()
        return str(classes[label] if label < len(classes) else label)

    def _label_frames(self, recording: Recording, batch_size: int) -> dict[str, Any]:
        samples = list(self._run(self._maker.clips(recording.video), batch_size))
        scores = stitch(
            [sample.frame_indices.numpy() for sample in samples],
            [sample.pred_frame_scores.numpy() for sample in samples],
            len(recording.video),
        )
        labels = scores.argmax(axis=1)
        segments = [
            {**_span(recording, start, stop), **self._best(scores[start:stop].mean(axis=0))}
            for _, start, stop in zip(*segments_of(labels), strict=True)
        ]
        return {'segments': segments, 'pred_frame_labels': labels}

    def _label_points(self, recording: Recording, batch_size: int) -> dict[str, Any]:
        # Each point goes through the pipeline with its row as its label, and so is found again.
        video, rows = recording.video, np.arange(len(recording.video.points))
        kept = np.full(len(rows), IGNORE_LABEL)
        clips = self._maker.clips(dataclasses.replace(video, point_labels=rows))
        for sample in self._run(clips, batch_size):
            own = sample.gt_stored_labels.numpy()
            predicted = sample.pred_point_labels[0][sample.nearest_sample].numpy()
            kept[own[own >= 0]] = predicted[own >= 0]
        labels = [np.full(size, IGNORE_LABEL) for size in recording.input_sizes]
        for frame, frame_labels in enumerate(labels):
            frame_labels[recording.input_rows[video.rows(frame)]] = kept[video.rows(frame)]
        names, frames = list(self.model.classes or ()), list(map(int, recording.numbers))
        return {'classes': names, 'frames': frames, 'pred_point_labels': labels}


def _span(recording: Recording, start: int, stop: int) -> dict[str, Any]:
    """Frames from ``start`` to before ``stop``, as a manifest would give them."""
    times, numbers = recording.video.timestamps, recording.numbers
    step = np.median(np.diff(times[max(stop - 4, 0) : stop + 3])) if len(times) > 1 else 0.0
    return {
        'start_frame': int(numbers[start]),
        'end_frame': int(numbers[stop - 1]),
        'start': round(float(times[start] - times[0]), 6),
        'end': round(float(times[stop - 1] - times[0] + step), 6),
    }
