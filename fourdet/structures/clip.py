"""A batch of point cloud videos."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch
from mmengine.structures import BaseDataElement
from torch import Tensor


@dataclass(frozen=True)
class Clip:
    """A batch of B clips, each T frames of N points: what an embedder takes.

    Attributes:
        points: ``[B, T, N, 3]`` float32, each frame's points in random order.
        timestamps: ``[B, T]`` float32 seconds from the clip's first frame. None stands for
            evenly spaced frames at the rate that the model was trained on.
        features: ``[B, T, N, F]`` further channels of each point, if any.
        other_views: The same videos, sampled and augmented afresh, for pre-training.

    Example:
        >>> unix_times = 1.7e9 + torch.arange(3, dtype=torch.float64)[None] / 10
        >>> Clip.from_tensors(torch.rand(1, 3, 64, 3), unix_times).timestamps
        tensor([[0.0000, 0.1000, 0.2000]])
    """

    points: Tensor
    timestamps: Tensor | None = None
    features: Tensor | None = None
    other_views: tuple['Clip', ...] = ()

    @classmethod
    def from_tensors(
        cls,
        points: Tensor,
        timestamps: Tensor | None = None,
        features: Tensor | None = None,
        other_views: Sequence[Mapping[str, Any]] = (),
    ) -> 'Clip':
        """Check the shapes, convert to float32, and count time from the first frame."""
        shape = list(points.shape)
        if len(shape) != 4 or shape[-1] != 3 or 0 in shape:
            raise ValueError(f'points must be [B, T, N, 3] and not empty, got {shape}')
        if timestamps is not None:
            if list(timestamps.shape) != shape[:2]:
                raise ValueError(f'timestamps must be {shape[:2]}, got {list(timestamps.shape)}')
            # Subtract before rounding: Unix time in float32 moves in steps of two minutes.
            timestamps = (timestamps - timestamps[:, :1]).float()
        if features is not None:
            if list(features.shape[:-1]) != shape[:3]:
                raise ValueError(f'features must be {[*shape[:3], "F"]}, got {features.shape}')
            features = features.float()
        views = tuple(cls.from_tensors(**view) for view in other_views)
        return cls(points.float(), timestamps, features, views)

    @classmethod
    def from_batch(cls, batch: Mapping[str, Any]) -> 'Clip':
        """The clips of a data loader's batch, without their other views."""
        return cls.from_tensors(batch['points'], batch.get('timestamps'), batch.get('features'))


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
        # Data workers send each tensor through shared memory, which is slow for small tensors.
        # NumPy arrays are pickled directly, so send tensors as arrays where that loses nothing.
        arrays = {}
        for name, value in vars(self).items():
            if type(value) is Tensor and not value.requires_grad:
                with suppress(TypeError):  # NumPy cannot hold bfloat16, sparse or GPU tensors.
                    arrays[name] = value.numpy()
        return {name: value for name, value in vars(self).items() if name not in arrays}, arrays

    def __setstate__(self, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
        others, arrays = state
        self.__dict__.update(others, **{name: torch.from_numpy(x) for name, x in arrays.items()})
