"""Action segmentation: a class for every frame."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fourdet.io import Recording

from .base import Recipe, Sample, Task, best_class, segment_line, segment_row, time_span

if TYPE_CHECKING:
    from ..predictor import Predictor


def segments_of(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find the runs of equal values in ``[T]`` labels. Return their labels, starts and stops."""
    starts = np.flatnonzero(np.diff(labels, prepend=labels[0] - 1))
    return labels[starts], starts, np.append(starts[1:], len(labels))


class FrameLabelling(Task):
    """Labels each frame by averaging the probabilities of all the clips that contain it."""

    name, prediction, labelled = 'action-segmentation', 'pred_frame_scores', 'frames'
    metric = {'type': 'ActionSegmentation'}
    recipe = Recipe('action-segmentation.jinja', clip_frames=32, is_default=True)
    stream_policy, picture = 'segments', 'timeline'

    def merge(self, samples: Iterable[Sample]) -> np.ndarray:
        """Return ``[frames, classes]`` probabilities.

        A frame that is in no clip gets those of the nearest frame that is.
        """
        clips = list(samples)
        frames = np.concatenate([clip['frame_indices'] for clip in clips])
        scores = np.concatenate([clip[self.prediction] for clip in clips])
        covered, places, counts = np.unique(frames, return_inverse=True, return_counts=True)
        sums = np.zeros((len(covered), scores.shape[1]))
        np.add.at(sums, places, scores)
        borders = (covered[:-1] + covered[1:]) / 2
        nearest = np.searchsorted(borders, np.arange(clips[0]['video_length']))
        return (sums / counts[:, None])[nearest]

    def answer(self, recording: Recording, predictor: 'Predictor') -> dict[str, Any]:
        scores = self.merge(predictor.predict(recording.video))
        labels = scores.argmax(axis=1)
        segments = [
            time_span(recording, start, stop)
            | best_class(scores[start:stop].mean(axis=0), predictor.spec.classes)
            for _, start, stop in zip(*segments_of(labels), strict=True)
        ]
        return {'segments': segments, 'pred_frame_labels': labels}

    def scored_labels(self, samples: Sequence[Sample]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        if 'gt_video_labels' in samples[0]:
            yield np.asarray(samples[0]['gt_video_labels']), self.merge(samples).argmax(axis=1)

    def lines(self, answer: dict[str, Any]) -> Iterator[str]:
        yield ''
        yield from map(segment_line, answer['segments'])

    def rows(self, answer: dict[str, Any]) -> Iterator[dict[str, Any]]:
        return map(segment_row, answer['segments'])
