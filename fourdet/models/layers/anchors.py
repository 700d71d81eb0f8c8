"""Helpers that prepare a point 4D convolution: argument checks, anchors and time windows."""

import torch
from torch import Tensor

from fourdet.errors import FourdetError
from fourdet.ops import farthest_point_sample, inlier_indices
from fourdet.ops.contracts import MAX_NEIGHBORS
from fourdet.structures import Clip


def check_tube(radius: float, num_neighbors: int, temporal_kernel: int, *strides: int) -> None:
    """Raise ``FourdetError`` if an embedder's settings do not describe a valid tube."""
    if temporal_kernel % 2 == 0:
        raise FourdetError(f'temporal_kernel must be odd, got {temporal_kernel}.')
    if not all(value > 0 for value in (radius, num_neighbors, temporal_kernel, *strides)):
        raise FourdetError(
            "The embedder's radius, num_neighbors, temporal_kernel and strides must be above 0, "
            f'got {radius}, {num_neighbors}, {temporal_kernel} and {list(strides)}.'
        )
    if num_neighbors * temporal_kernel > MAX_NEIGHBORS:
        raise FourdetError(
            f'num_neighbors={num_neighbors} times temporal_kernel={temporal_kernel} is too large: '
            f'a tube can hold at most {MAX_NEIGHBORS:,} points.'
        )


def check_point_features(features: Tensor | None, expected: int) -> None:
    """Raise ``FourdetError`` unless the ``[B, T, N, F]`` features have F equal to ``expected``."""
    if (given := 0 if features is None else features.shape[-1]) != expected:
        raise FourdetError(
            f'The points have {given} channels besides x, y and z, but '
            f'model.embedder.point_features is {expected}. Set it to {given}, or change the '
            'channels that the pipeline provides.'
        )


def without_outliers(clip: Clip, radius: float, min_neighbors: int) -> Clip:
    """Replace each frame's isolated points with copies of its other points.

    A point is isolated if it has fewer than ``min_neighbors`` others within ``radius``.
    """
    kept = inlier_indices(clip.points.flatten(0, 1), radius, min_neighbors)
    kept = kept.unflatten(0, clip.points.shape[:2])[..., None]

    def take(values: Tensor) -> Tensor:
        return values.gather(2, kept.expand_as(values))

    features = None if clip.features is None else take(clip.features)
    return Clip(take(clip.points), clip.timestamps, features)


def sample_anchors(frames: Tensor, spatial_stride: int) -> Tensor:
    """Choose ``[B, L, N // spatial_stride, 3]`` anchors from ``[B, L, N, 3]`` frames."""
    count = frames.shape[2] // spatial_stride
    if count < 1:
        raise FourdetError(
            f'model.embedder.spatial_stride={spatial_stride} leaves no anchor in a frame of '
            f'{frames.shape[2]} points. Lower the stride, or sample more points.'
        )
    indices = farthest_point_sample(frames.flatten(0, 1), count)
    return frames.take_along_dim(indices.unflatten(0, frames.shape[:2])[..., None], dim=2)


def frame_windows(points: Tensor, kernel: int, stride: int) -> tuple[Tensor, Tensor]:
    """Choose the frames around each anchor frame by their index.

    Args:
        points: ``[B, T, N, 3]`` coordinates of the clips.
        kernel: The number of frames W in a window.
        stride: The number of frames from one anchor frame to the next.

    Returns:
        frames: ``[B, L, W]`` frame indices, clamped to the clip.
        dt: ``[B, L, W]`` offsets from the anchor frame, before clamping.
    """
    batch, length = points.shape[:2]
    steps = torch.arange(kernel, device=points.device) - kernel // 2
    frames = torch.arange(0, length, stride, device=points.device)[:, None] + steps
    frames = frames.clamp(0, length - 1).expand(batch, -1, -1)
    return frames, steps.expand_as(frames)
