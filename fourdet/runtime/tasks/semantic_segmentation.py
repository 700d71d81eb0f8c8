"""Semantic segmentation: a class for every point."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fourdet.io import Recording, Video
from fourdet.io.paging import release_pages
from fourdet.labels import IGNORE_LABEL, class_name
from fourdet.transforms import PastFrames

from .base import Recipe, Sample, Task

if TYPE_CHECKING:
    from ..predictor import Predictor

_POINTS_AT_ONCE = 2**23


class PointLabelling(Task):
    """Labels the points of each clip's first frame.

    A point that was not sampled gets the label of the nearest point that was.
    """

    name, prediction, labelled = 'semantic-segmentation', 'pred_point_labels', 'points'
    metric = {'type': 'SemanticSegmentation'}
    recipe = Recipe(
        'semantic-segmentation.jinja',
        scan_template='lidar.jinja',
        clip_frames=3,
        most_points=1024,
        fixed_ball=(0.7, 12),  # The ball of the U-Net's first stage.
        most_epochs=15,
        is_default=True,
    )
    stream_policy, picture = 'points', 'point-labels'

    def from_output(self, output: np.ndarray) -> np.ndarray:
        return output.argmax(axis=-1)

    def scored_labels(self, samples: Sequence[Sample]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for sample in samples:
            predicted = np.asarray(sample[self.prediction])[0]
            if 'gt_stored_labels' in sample:
                nearest = np.asarray(sample['nearest_sample'])
                yield np.asarray(sample['gt_stored_labels']), predicted[nearest]
            elif 'gt_point_labels' in sample:
                yield np.asarray(sample['gt_point_labels'])[0], predicted

    def label_points(
        self, video: Video, predict: Callable[[Video], Iterable[Sample]]
    ) -> np.ndarray:
        """Merge the clips from ``predict`` into ``[P]`` labels. A point in no clip gets -1."""
        # Pass each point's row number through the pipeline as if it were its label. Every step
        # keeps labels with their points, so each prediction comes out next to its row number.
        merged = np.full(len(video.points), IGNORE_LABEL)
        numbered = dataclasses.replace(video, point_labels=np.arange(len(merged)))
        for sample in predict(numbered):
            for rows, predicted in self.scored_labels([sample]):
                own = rows != IGNORE_LABEL  # A crop includes some points only as context.
                merged[rows[own]] = predicted[own]
        return merged

    def answer(self, recording: Recording, predictor: 'Predictor') -> dict[str, Any]:
        video = recording.video
        merged = self.label_points(video, predictor.predict)
        labels = [np.full(size, IGNORE_LABEL) for size in recording.input_sizes]
        for frame, frame_labels in enumerate(labels):
            frame_labels[recording.input_rows[video.rows(frame)]] = merged[video.rows(frame)]
        return {
            'classes': list(predictor.spec.classes),
            'frames': list(map(int, recording.numbers)),
            'pred_point_labels': labels,
        }

    def split(
        self, recording: Recording, predictor: 'Predictor'
    ) -> Iterator[tuple[Recording, 'Predictor']]:
        """Cut a long drive into parts. Each includes the past frames that its first scan needs."""
        video, sampler = recording.video, predictor.sampler
        if type(sampler) is not PastFrames or len(video.points) <= _POINTS_AT_ONCE:
            yield recording, predictor
            return
        past = sampler.num_frames - 1
        step = max(_POINTS_AT_ONCE * len(video) // len(video.points), 8 * sampler.num_frames)
        for first in range(0, len(video), step):
            start, stop = max(first - past, 0), min(first + step, len(video))
            yield recording.cut(start, stop), predictor.after_clips(start * sampler.views)
            release_pages(video.points, recording.input_rows)

    def join(self, answers: Iterable[dict[str, Any]], predictor: 'Predictor') -> dict[str, Any]:
        joined, *later = answers
        for answer in later:
            past = getattr(predictor.sampler, 'num_frames', 1) - 1
            for key in 'frames', self.prediction:
                joined[key] += answer[key][past:]
            joined = answer | joined  # Keep the warnings of the earliest part that has any.
        return joined

    def lines(self, answer: dict[str, Any]) -> Iterator[str]:
        yield ''
        counts: Counter[int] = Counter()
        for labels in answer[self.prediction]:
            counts.update(dict(zip(*np.unique(labels, return_counts=True), strict=True)))
        for label, count in counts.most_common():
            yield f'  {count:>12,} points  {_name(label, answer) or "(not finite, or left out)"}'

    def rows(self, answer: dict[str, Any]) -> Iterator[dict[str, Any]]:
        for frame, labels in zip(answer['frames'], answer[self.prediction], strict=True):
            for point, label in enumerate(labels.tolist()):
                name = _name(label, answer)
                yield {'frame': frame, 'point': point, 'pred_class': name, 'pred_label': label}


def _name(label: int, answer: dict[str, Any]) -> str:
    return '' if label == IGNORE_LABEL else class_name(label, answer['classes'])
