"""Gathers the clips of each video."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from mmengine.evaluator import BaseMetric

from fourdet.errors import FourdetError


class VideoMetric(BaseMetric):
    """A metric on one vector a video: the sum of its clips' :attr:`field`."""

    field: str

    def __init__(self, collect_device: str = 'gpu', prefix: str | None = None) -> None:
        # 'gpu' gathers through the process group, gloo included; 'cpu' needs a shared folder.
        super().__init__(collect_device, prefix)

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        # One result a clip, so that MMEngine can drop the clips that pad the ranks' shares.
        for sample in data_samples:
            if 'gt_label' not in sample:
                raise FourdetError(f'Video {sample["video"]} has no label to be scored against.')
            result = {key: sample[key] for key in ('video', 'group', 'published', 'gt_label')}
            self.results.append({**result, 'vector': sample[self.field].double().numpy()})

    @staticmethod
    def by_video(results: list[dict]) -> dict[str, np.ndarray]:
        """Columns with one row a video."""
        videos: dict[str, dict] = {}
        for clip in results:
            video = videos.setdefault(clip['video'], {**clip, 'vector': 0.0})
            video['vector'] = video['vector'] + clip['vector']
        return {key: np.array([video[key] for video in videos.values()]) for key in results[0]}


def percent(correct: np.ndarray) -> float:
    """The share of true values, from 0 to 100."""
    return 100 * float(correct.mean())
