"""The metrics of semantic segmentation."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from fourdet.checks.model_fit import require_labels
from fourdet.errors import FourdetError
from fourdet.labels import IGNORE_LABEL
from fourdet.registry import METRICS
from fourdet.runtime.tasks.semantic_segmentation import PointLabelling

from .videos import ClipMetric


@METRICS.register_module()
class SemanticSegmentation(ClipMetric):
    """Reports the IoU ``per_class``, its mean ``miou``, and the point ``accuracy``, in percent.

    Only the first frame of each clip is scored. ``PastFrames`` puts the newest frame first, so
    every frame counts once. With ``SamplePoints(map_back=True)``, every stored point counts once
    too. A class that is neither present nor predicted is left out of the mean.

    ``miou_published`` and ``mean_recall_published`` follow Synthia's protocol. They score the
    sampled points of all frames, including repeats, and count an absent class as 0.

    Args:
        collect_device, prefix: As for MMEngine's ``BaseMetric``.
        mean_over: A list of class names, or ``'all'``, which is SemanticKITTI's rule. ``miou`` is
            then the mean over exactly those classes, with 0 for any that is absent, and the
            ``_published`` scores are not reported.

    Example:
        >>> test_evaluator = dict(type='SemanticSegmentation')
    """

    default_prefix = 'semantic_seg'

    def __init__(
        self,
        collect_device: str = 'gpu',
        prefix: str | None = None,
        *,
        mean_over: Literal['all'] | Sequence[str] | None = None,
    ) -> None:
        super().__init__(collect_device, prefix)
        if mean_over not in (None, 'all') and (isinstance(mean_over, str) or not mean_over):
            raise FourdetError(f"mean_over must be 'all' or a list of classes, got {mean_over!r}.")
        self.mean_over = mean_over

    def _averaged(self) -> list[int]:
        """Return the labels of the classes in ``mean_over``."""
        classes = list((self.dataset_meta or {}).get('classes', ()))
        names = classes if self.mean_over == 'all' else list(map(str, self.mean_over or ()))
        if unknown := [name for name in names if name not in classes]:
            raise FourdetError(f'mean_over names {unknown[0]!r}, but the classes are {classes}.')
        return list(map(classes.index, names))

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            predicted = self.require(sample, 'pred_point_labels').cpu().numpy()
            truth = self.require(sample, 'gt_point_labels').cpu().numpy()
            (once,) = PointLabelling().scored_labels([sample])
            self.results.append(np.stack([self._count(*once), self._count(truth, predicted)]))

    def _count(self, truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Count each class's correct, true and predicted points, as ``[3, classes]``."""
        classes = len((self.dataset_meta or {}).get('classes', ()))
        scored = truth != IGNORE_LABEL
        truth, predicted = truth[scored], predicted[scored]
        require_labels(truth, classes, 'A point', 'len(classes)')
        require_labels(predicted, classes, "model.head's output", 'len(classes)')
        labels = truth[truth == predicted], truth, predicted
        return np.stack([np.bincount(some, minlength=classes) for some in labels])

    def compute_metrics(self, results: list[np.ndarray]) -> dict[str, Any]:
        right, true, predicted = np.sum(results, axis=0).swapaxes(0, 1)
        if not true[0].any():
            raise FourdetError('Cannot score the predictions, because no point has a label.')
        union = true + predicted - right
        iou, published = 100 * right / np.maximum(union, 1)
        seen = np.flatnonzero(union[0])
        as_published = {
            'miou_published': float(published.mean()),
            'mean_recall_published': float(np.mean(100 * right[1] / np.maximum(true[1], 1))),
        }
        return {
            'miou': float(iou[self._averaged() or seen].mean()),
            'accuracy': float(100 * right[0].sum() / true[0].sum()),
            **({} if self.mean_over else as_published),
            'per_class': {self.class_name(int(c)): round(float(iou[c]), 2) for c in seen},
        }
