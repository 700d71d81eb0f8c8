"""Says which splits a model was scored on, and how much of them it had seen in training."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from fourdet.datasets.wrappers import video_datasets


def videos_by_split(dataset: Any) -> dict[str, int]:
    """Count the videos of each split in a dataset, or in a mixture of datasets."""
    counts: Counter[str] = Counter()
    for part in video_datasets(dataset):
        counts[part.split] += len(part.videos)
    return dict(counts)


def split_name(dataset: Any) -> str | None:
    """Return a name such as ``'test'`` or ``'val + test'``, or None if the dataset has no split."""
    return ' + '.join(videos_by_split(dataset)) or None


def leaks_in(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """Pick out the metrics that count the videos seen in training or in pre-training."""
    return {key: value for key, value in metrics.items() if key.startswith('leaks/')}
