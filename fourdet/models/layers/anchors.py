"""Helpers that prepare a point 4D convolution: argument checks, anchors and their neighbours."""

from collections.abc import Sized

import torch
from torch import Tensor

from fourdet.errors import FourdetError
from fourdet.ops import ball_query, farthest_point_sample, inlier_indices
from fourdet.ops.contracts import MAX_NEIGHBORS
from fourdet.ops.points import EmptyBall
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


def check_robustness(empty_ball: str, min_neighbors: int, outlier_radius: float) -> None:
    """Raise ``FourdetError`` if an embedder's rules for empty balls and outliers are invalid."""
    if empty_ball not in ('first', 'nearest'):
        raise FourdetError(f"empty_ball must be 'first' or 'nearest', got {empty_ball!r}.")
    if not (isinstance(min_neighbors, int) and 0 <= min_neighbors < MAX_NEIGHBORS):
        raise FourdetError(
            f'min_neighbors must be a whole number from 0 to {MAX_NEIGHBORS - 1:,}, got '
            f'{min_neighbors!r}.'
        )
    if not outlier_radius > 0:
        raise FourdetError(f'outlier_radius must be above 0, got {outlier_radius}.')


def check_stages(**settings: Sized) -> None:
    """Raise ``FourdetError`` unless the embedder's lists all have one entry for each stage."""
    lengths = {name: len(values) for name, values in settings.items()}
    if len(set(lengths.values())) > 1 or 0 in lengths.values():
        raise FourdetError(
            'These lists of model.embedder must have one entry for each stage, but their lengths '
            f'are {lengths}.'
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


def sample_anchors(frames: Tensor, spatial_stride: int, is_sampled: bool = False) -> Tensor:
    """Choose ``[B, L, N // spatial_stride, 3]`` anchors by farthest point sampling.

    Args:
        frames: ``[B, L, N, 3]`` coordinates.
        spatial_stride: The number of points for each anchor.
        is_sampled: The points are an earlier result of this function. Sampling them again gives
            the first ones, so no search is needed.
    """
    count = frames.shape[2] // spatial_stride
    if count < 1:
        raise FourdetError(
            f'model.embedder.spatial_stride={spatial_stride} leaves no anchor in a frame of '
            f'{frames.shape[2]} points. Lower the stride, or sample more points.'
        )
    if is_sampled:
        return frames[:, :, :count]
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


def find_neighbors(
    xyz: Tensor,
    anchors: Tensor,
    frames: Tensor,
    radius: float,
    num_neighbors: int,
    empty: EmptyBall = 'first',
) -> tuple[Tensor, Tensor]:
    """Find the points of each anchor's tube, for a layer that gathers their features.

    Args:
        xyz: ``[B, T, N, 3]`` coordinates.
        anchors: ``[B, L, M, 3]`` anchor coordinates.
        frames: ``[B, L, W]`` indices of the frames to search, as from ``frame_windows``.
        radius: The radius of a tube.
        num_neighbors: The number of points K to take from each frame.
        empty: What to take from a frame with no point in the ball, as in ``ball_query``.

    Returns:
        rows: ``[B, L, W, M, K]`` indices into the flattened points of the whole batch.
        offsets: ``[B, L, W, M, K, 3]`` displacements of those points from their anchors.
    """
    batch, length, count, _ = xyz.shape
    frames = frames + length * torch.arange(batch, device=xyz.device)[:, None, None]
    centers = anchors[:, :, None].expand(-1, -1, frames.shape[2], -1, -1)
    clouds = xyz.flatten(0, 1)[frames.flatten()]
    indices = ball_query(clouds, centers.flatten(0, 2), radius, num_neighbors, empty=empty)
    rows = indices.unflatten(0, frames.shape) + count * frames[..., None, None]
    return rows, gather_rows(xyz, rows) - centers[..., None, :]


def gather_rows(values: Tensor, rows: Tensor) -> Tensor:
    """Look up ``[B, T, N, C]`` values at the ``rows`` that ``find_neighbors`` returned."""
    return values.flatten(0, 2).index_select(0, rows.flatten()).unflatten(0, rows.shape)
