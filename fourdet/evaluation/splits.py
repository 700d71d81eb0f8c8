"""Names the split that figures were measured on."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from fourdet.datasets.wrappers import video_datasets


def videos_by_split(dataset: Any) -> dict[str, int]:
    """The number of videos of each split that is in a dataset, or in a mixture of several."""
    counts: Counter[str] = Counter()
    for part in video_datasets(dataset):
        counts[part.split] += len(part.videos)
    return dict(counts)


def split_name(dataset: Any) -> str | None:
    """Such as ``'test'``, or ``'val + test'`` for a mixture. None for a dataset without splits."""
    return ' + '.join(videos_by_split(dataset)) or None


def leaks_in(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """The metrics that say which videos were left out as training data, or seen in pre-training."""
    return {key: value for key, value in metrics.items() if key.startswith('leaks/')}
