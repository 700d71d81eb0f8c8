"""What is known and predicted about one clip."""

from typing import Any

import torch
from mmengine.structures import BaseDataElement


class ClipSample(BaseDataElement):
    """The labels and predictions of one clip.

    Meta information:
        video (str): The name of the video that the clip was cut from.
        video_length (int): Its number of frames.
        group (int | str): Who or what was recorded. Splits never divide a group.
        channels (tuple[str, ...]): The names of the clip's features.
        published (bool): Whether the benchmark's published protocol scores the video.
        action (int): Identifies the invented action that a simulated clip shows.

    Data:
        gt_label (int): The true class, if known.
        cluster (int): The video's cluster, from ``ClusterHook``.
        pred_score (Tensor): ``[classes]`` probabilities, from a classifier.
        pred_label (int): The most probable class.
        frame_indices (Tensor): ``[T]`` the video's frames that make the clip.
        gt_frame_labels (Tensor): ``[T]`` their classes, and ``gt_video_labels`` all frames'.
        pred_frame_scores (Tensor): ``[T, classes]`` probabilities, from an action segmenter.
        gt_point_labels, pred_point_labels (Tensor): ``[T, N]`` classes of the sampled points.
        gt_stored_labels, nearest_sample (Tensor): ``[n]`` classes of all the first frame's
            points, and the sampled point that is nearest to each.
        gt_joints (Tensor): ``[T, joints, 3]`` a simulated performer's joints, in their own
            coordinates.
        feature (Tensor): ``[C]`` pooled encoder output, from a pre-training model.

    Example:
        >>> sample = ClipSample(gt_label=3, metainfo=dict(video='a04_s07_e01'))
        >>> sample.video, sample.gt_label
        ('a04_s07_e01', 3)
    """

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, Any]]:
        # A data worker sends each tensor through shared memory, which is slow for small ones.
        # Arrays are simply pickled.
        arrays = {
            name: value.numpy()
            for name, value in vars(self).items()
            if isinstance(value, torch.Tensor) and value.is_cpu and _is_annotation(name, value)
        }
        return {name: value for name, value in vars(self).items() if name not in arrays}, arrays

    def __setstate__(self, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
        others, arrays = state
        self.__dict__.update(others, **{name: torch.from_numpy(x) for name, x in arrays.items()})


def _is_annotation(name: str, value: torch.Tensor) -> bool:
    return value.dtype == torch.int64 or name == 'gt_joints'
