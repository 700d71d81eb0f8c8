"""Tubes: an anchor's neighbours in each frame of a window."""

import torch
from torch import Tensor

from . import reference
from .backend import backend_for
from .points import EmptyBall, check_ball


def build_tubes(
    points: Tensor,
    anchors: Tensor,
    frames: Tensor,
    time_offsets: Tensor,
    radius: float,
    num_neighbors: int,
    *,
    empty: EmptyBall = 'first',
) -> tuple[Tensor, Tensor]:
    """Ball-query every anchor in each frame of its window.

    Args:
        points: ``[B, T, N, 3 + F]``: xyz, then any features.
        anchors: ``[B, L, M, 3]``.
        frames: ``[B, L, W]`` the frames in each anchor frame's window, clamped to the clip.
        time_offsets: ``[B, L, W]`` the dt to record for each of them.
        radius, num_neighbors, empty: As in :func:`ball_query`.

    Returns:
        ``[B, L, M, W, K, 4 + F]`` float32 offsets (dx, dy, dz, dt, features), and the
        ``[B, L, M, W]`` numbers of true neighbours.
    """
    check_ball(radius, num_neighbors, empty)
    if not (
        points.ndim == anchors.ndim == 4
        and points.shape[3] >= 3 == anchors.shape[3]
        and 0 not in points.shape[1:]
        and len(points) == len(anchors)
        and frames.ndim == 3
        and frames.shape == time_offsets.shape
        and frames.shape[:2] == anchors.shape[:2]
    ):
        shapes = [list(tensor.shape) for tensor in (points, anchors, frames, time_offsets)]
        raise ValueError(f'expected [B, T, N, 3 + F], [B, L, M, 3] and twice [B, L, W]: {shapes}')
    points, anchors, time_offsets = points.float(), anchors.float(), time_offsets.float()
    # Only the reference records a graph, which saliency maps and learned inputs need.
    needs_graph = torch.is_grad_enabled() and any(
        tensor.requires_grad for tensor in (points, anchors, time_offsets)
    )
    backend = reference if needs_graph else backend_for(points)
    frames = frames.long().clamp(0, points.shape[1] - 1)
    return backend.build_tubes(
        points, anchors, frames, time_offsets, radius, num_neighbors, empty == 'nearest'
    )
