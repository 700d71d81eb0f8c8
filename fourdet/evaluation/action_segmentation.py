"""The metrics of action segmentation."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.logging import MMLogger, print_log

from fourdet.errors import FourdetError
from fourdet.io.progress import Notice
from fourdet.labels import IGNORE_LABEL
from fourdet.registry import METRICS
from fourdet.runtime.tasks.action_segmentation import FrameLabelling, segments_of

from .videos import ClipMetric, percent

_OVERLAPS = (10, 25, 50)
_PUBLISHED_BATCH = 8


def edit_score(truth: np.ndarray, predicted: np.ndarray) -> float:
    """Score the order of the predicted segments from 0 to 100, whatever their lengths.

    The score is 100 × (1 - d / n), where d is the Levenshtein distance between the two sequences
    of segment labels, and n is the length of the longer sequence.
    """
    wanted, found = segments_of(truth)[0], segments_of(predicted)[0]
    steps = np.arange(len(wanted) + 1)
    row = steps
    for label in found:
        row = np.append(row[0] + 1, np.minimum(row[1:] + 1, row[:-1] + (wanted != label)))
        row = np.minimum.accumulate(row - steps) + steps  # Apply all insertions at once.
    return 100 * (1 - int(row[-1]) / max(len(wanted), len(found)))


def match_segments(
    truth: np.ndarray, predicted: np.ndarray, overlap: float, published: bool = False
) -> tuple[int, int, int]:
    """Count the true positives, false positives and false negatives among the segments.

    Each predicted segment is compared with the true segment of the same label that it overlaps
    most. It is a true positive if their IoU is at least ``overlap``, and no earlier prediction has
    matched that segment.

    Args:
        published: End the last segments one frame early, as HOI4D's evaluation code does.
    """
    (labels, starts, ends), found = segments_of(truth), segments_of(predicted)
    if published:
        ends[-1] -= 1
        found[2][-1] -= 1
    claimed = set()
    for label, start, end in zip(*found, strict=True):
        shared = np.minimum(end, ends) - np.maximum(start, starts)
        spanned = np.maximum(end, ends) - np.minimum(start, starts)
        iou = (labels == label) * shared / np.maximum(spanned, 1)
        if iou.max() >= overlap:
            claimed.add(iou.argmax())
    return len(claimed), len(found[0]) - len(claimed), len(labels) - len(claimed)


@METRICS.register_module()
class ActionSegmentation(ClipMetric):
    """Reports the frame ``accuracy``, ``edit``, ``f1@10``, ``f1@25`` and ``f1@50``, in percent.

    Every frame of a video is scored. Its predicted class is the one with the highest sum of
    probabilities over the clips that contain it. A frame that is in no clip takes the prediction of
    the nearest frame. The ``_published`` scores reproduce the quirks of HOI4D's evaluation code.

    Args:
        submission: Write the ``[videos, frames]`` int64 predictions to this ``.npy`` file. A
            relative path is placed in the run's log folder. With it, videos need no labels.

    Example:
        >>> test_evaluator = dict(type='ActionSegmentation', submission='hoi4d.npy')
    """

    default_prefix = 'action_seg'

    def __init__(self, submission: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.submission = submission

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            clip = {key: sample[key] for key in ('video', 'video_length')}
            for field in ('pred_frame_scores', 'frame_indices'):
                clip[field] = self.require(sample, field).cpu().numpy()
            if 'gt_video_labels' in sample or not self.submission:
                clip['truth'] = self.require(sample, 'gt_video_labels').cpu().numpy()
            self.results.append(clip)

    def compute_metrics(self, results: list[dict]) -> dict[str, Any]:
        videos = defaultdict(list)
        for clip in results:
            videos[clip['video']].append(clip)
        predictions = [FrameLabelling().merge(clips).argmax(axis=1) for clips in videos.values()]
        if self.submission:
            _write_submission(predictions, self.submission)
        pairs = []
        for (clip, *_), predicted in zip(videos.values(), predictions, strict=True):
            if 'truth' in clip and (scored := clip['truth'] != IGNORE_LABEL).any():
                pairs.append((clip['truth'][scored], predicted[scored]))
        return {**(_scores(pairs) if pairs else {}), 'videos': len(videos)}


def _scores(pairs: list[tuple[np.ndarray, np.ndarray]]) -> dict[str, float]:
    right = [truth == predicted for truth, predicted in pairs]
    batches = [right[i : i + _PUBLISHED_BATCH] for i in range(0, len(right), _PUBLISHED_BATCH)]
    scores = {
        'accuracy': percent(np.concatenate(right)),
        'accuracy_published': float(np.mean([percent(np.concatenate(b)) for b in batches])),
        'edit': float(np.mean([edit_score(*pair) for pair in pairs])),
    }
    for suffix, published in (('', False), ('_published', True)):
        for overlap in _OVERLAPS:
            counts = [match_segments(*pair, overlap / 100, published) for pair in pairs]
            hits, false, missed = np.sum(counts, axis=0).tolist()
            scores[f'f1@{overlap}{suffix}'] = 200 * hits / (2 * hits + false + missed)
    return scores


def _write_submission(predictions: list[np.ndarray], name: str) -> None:
    if len(lengths := set(map(len, predictions))) > 1:
        raise FourdetError(
            f'Cannot write {name}: all videos must be equally long, but they have '
            f'{sorted(lengths)} frames.'
        )
    log_file = MMLogger.get_current_instance().log_file
    path = Path(log_file or 'log').parent / Path(name).expanduser()
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open('wb') as stream:
        np.save(stream, np.array(predictions, np.int64))
    print_log(Notice(f'Wrote the predictions of {len(predictions)} videos to {path}'), 'current')
