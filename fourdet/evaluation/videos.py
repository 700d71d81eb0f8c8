"""The base classes of metrics, which gather each video's clips, and the accuracy over videos."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from mmengine.evaluator import BaseMetric

from fourdet.checks.learned import sources_of
from fourdet.datasets import Recordings
from fourdet.errors import FourdetError
from fourdet.labels import class_name
from fourdet.registry import DATASETS, METRICS, registered_types
from fourdet.runtime.tasks.base import sum_over_clips


class ClipMetric(BaseMetric):
    """A metric that keeps one result a clip, so that MMEngine can drop those that pad a rank.

    Figures whose names end in ``_published`` follow a benchmark's published protocol, and are left
    out on a user's own recordings.

    Args:
        collect_device, prefix: As for MMEngine's ``BaseMetric``.
    """

    def __init__(self, collect_device: str = 'gpu', prefix: str | None = None) -> None:
        # 'gpu' gathers through the process group, gloo included; 'cpu' needs a shared folder.
        super().__init__(collect_device, prefix)

    def evaluate(self, size: int) -> dict[str, Any]:
        metrics = super().evaluate(size)
        if not any(map(_is_own_data, sources_of(self.dataset_meta or {}))):
            return metrics
        return {name: value for name, value in metrics.items() if not name.endswith('_published')}

    def class_name(self, label: int) -> str:
        return class_name(label, (self.dataset_meta or {}).get('classes'))

    def require(self, sample: dict, field: str) -> Any:
        """The sample's field, or an error if the model or the dataset is for another task."""
        if field not in sample:
            raise FourdetError(
                f'{type(self).__name__} reads {field}, which video {sample.get("video")} lacks. '
                'Check that the model, the dataset and the evaluator are for the same task.'
            )
        return sample[field]


class VideoMetric(ClipMetric):
    """A metric on one vector a video: the sum of its clips' :attr:`field`."""

    field: str

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            if 'gt_label' not in sample:
                raise FourdetError(f'Video {sample["video"]} has no label to be scored against.')
            result = {key: sample[key] for key in ('video', 'group', 'published', 'gt_label')}
            vector = self.require(sample, self.field).double().numpy()
            self.results.append({**result, 'vector': vector})

    @staticmethod
    def by_video(results: list[dict]) -> dict[str, np.ndarray]:
        """Columns with one row a video."""
        clips = defaultdict(list)
        for clip in results:
            clips[clip['video']].append(clip)
        videos = [{**own[0], 'vector': sum_over_clips(own, 'vector')} for own in clips.values()]
        return {key: np.array([video[key] for video in videos]) for key in results[0]}


@METRICS.register_module()
class VideoAccuracy(VideoMetric):
    """Top-1 accuracy in percent. A video's class has the highest sum of clip probabilities.

    Gives ``top1`` over all ``videos``, ``top1_published`` over the ``videos_published`` that the
    published protocol keeps, ``per_class`` by class name, and their mean, ``mean_class``.

    Args:
        collect_device, prefix: As for MMEngine's ``BaseMetric``.

    Example:
        >>> test_evaluator = dict(type='VideoAccuracy')
    """

    default_prefix = 'accuracy'
    field = 'pred_score'

    def compute_metrics(self, results: list[dict]) -> dict[str, Any]:
        videos = self.by_video(results)
        labels, published = videos['gt_label'], videos['published']
        correct = videos['vector'].argmax(axis=1) == labels
        per_class = {
            self.class_name(label): percent(correct[labels == label]) for label in np.unique(labels)
        }
        metrics: dict[str, Any] = {'top1': percent(correct), 'videos': len(correct)}
        if published.any():
            metrics['top1_published'] = percent(correct[published])
        metrics['videos_published'] = int(published.sum())
        metrics['mean_class'] = float(np.mean(list(per_class.values())))
        metrics['per_class'] = {name: round(value, 2) for name, value in per_class.items()}
        return metrics


def _is_own_data(metainfo: Mapping[str, Any]) -> bool:
    kind = registered_types(DATASETS).get(metainfo.get('dataset', ''))
    return isinstance(kind, type) and issubclass(kind, Recordings)


def percent(correct: np.ndarray) -> float:
    """The share of true values, from 0 to 100."""
    return 100 * float(correct.mean())
