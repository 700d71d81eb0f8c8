"""Where a point 4D convolution looks."""

import torch
from torch import Tensor

from fourdet.errors import FourdetError
from fourdet.ops import farthest_point_sample, inlier_indices
from fourdet.ops.contracts import MAX_NEIGHBORS
from fourdet.structures import Clip


def check_tube(radius: float, num_neighbors: int, temporal_kernel: int, *strides: int) -> None:
    """Refuse an embedder's settings that give no tube."""
    if temporal_kernel % 2 == 0:
        raise FourdetError(f'temporal_kernel must be odd, got {temporal_kernel}.')
    if not all(value > 0 for value in (radius, num_neighbors, temporal_kernel, *strides)):
        raise FourdetError("The embedder's radius, num_neighbors, kernel and strides must be > 0.")
    if num_neighbors * temporal_kernel > MAX_NEIGHBORS:
        raise FourdetError(
            f'num_neighbors={num_neighbors} times temporal_kernel={temporal_kernel} is over the '
            f'{MAX_NEIGHBORS:,} points that a tube can hold.'
        )


def check_point_features(features: Tensor | None, expected: int) -> None:
    """Refuse ``[B, T, N, F]`` features whose F is not the embedder's."""
    if (given := 0 if features is None else features.shape[-1]) != expected:
        raise FourdetError(
            f'The points have {given} channels beside xyz, and '
            f'model.embedder.point_features is {expected}. Make them agree.'
        )


def without_outliers(clip: Clip, radius: float, min_neighbors: int) -> Clip:
    """The clip with each frame's isolated points replaced by repeats of its other points."""
    kept = inlier_indices(clip.points.flatten(0, 1), radius, min_neighbors)
    kept = kept.unflatten(0, clip.points.shape[:2])[..., None]

    def take(values: Tensor) -> Tensor:
        return values.gather(2, kept.expand_as(values))

    features = None if clip.features is None else take(clip.features)
    return Clip(take(clip.points), clip.timestamps, features)


def sample_anchors(frames: Tensor, spatial_stride: int) -> Tensor:
    """``[B, L, N // spatial_stride, 3]`` well-spread points of ``[B, L, N, 3]`` frames."""
    count = frames.shape[2] // spatial_stride
    if count < 1:
        raise FourdetError(
            f'Frames of {frames.shape[2]} points get no anchor at '
            f'model.embedder.spatial_stride={spatial_stride}. Lower the stride.'
        )
    indices = farthest_point_sample(frames.flatten(0, 1), count)
    return frames.take_along_dim(indices.unflatten(0, frames.shape[:2])[..., None], dim=2)


def frame_windows(points: Tensor, kernel: int, stride: int) -> tuple[Tensor, Tensor]:
    """For ``[B, T, N, 3]`` points, the ``[B, L, W]`` frames around each anchor frame, and dt."""
    batch, length = points.shape[:2]
    steps = torch.arange(kernel, device=points.device) - kernel // 2
    frames = torch.arange(0, length, stride, device=points.device)[:, None] + steps
    frames = frames.clamp(0, length - 1).expand(batch, -1, -1)
    return frames, steps.expand_as(frames)
