"""Motion PointNet (Huang et al., 2024)."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fourdet.errors import FourdetError
from fourdet.ops import tube_embedding
from fourdet.ops.points import EmptyBall
from fourdet.registry import EMBEDDERS
from fourdet.structures import Clip, Level, Tokens

from ..layers.anchors import (
    check_stages,
    check_tube,
    find_neighbors,
    frame_windows,
    gather_rows,
    sample_anchors,
)
from ..layers.linear import Linear, linear
from .base import FilteringEmbedder

LEAKY_SLOPE = 0.2
_MOST_FUSED_INPUTS = 16  # With more inputs, a matrix product is faster than ``tube_embedding``.


class MotionStage(nn.Module):
    """A PointNet layer that takes its anchors from the next frame, so that offsets show motion."""

    def __init__(
        self,
        in_channels: int,
        widths: Sequence[int],
        ball: tuple[float, int, EmptyBall],
        spatial_stride: int,
    ) -> None:
        super().__init__()
        check_tube(*ball[:2], 1, spatial_stride)
        self.ball, self.spatial_stride = ball, spatial_stride
        sizes = pairwise([3 + in_channels, *widths])
        self.linears = nn.ModuleList(Linear(narrow, wide, bias=False) for narrow, wide in sizes)
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for width in widths)

    def forward(self, level: Level) -> Level:
        """Reduce a level of N points to ``[B, T, N // spatial_stride, widths[-1]]`` features."""
        assert level.features is not None
        xyz, radius = level.xyz, self.ball[0]
        # The frame after the last is extrapolated point by point, as in the authors' code.
        beyond = xyz[:, -1:] + (xyz[:, -1:] - xyz[:, :1]) / max(xyz.shape[1] - 1, 1)
        anchors = torch.cat([xyz[:, 1:], beyond], dim=1)
        if self.spatial_stride > 1:
            anchors = sample_anchors(anchors, self.spatial_stride)
        rows, offsets = find_neighbors(xyz, anchors, frame_windows(xyz, 1, 1)[0], *self.ball)
        rows, offsets = rows[:, :, 0], offsets[:, :, 0]
        # The authors' code measures this distance between a position and an offset.
        distances = (anchors[..., None, :] - offsets + 1e-6).norm(dim=-1, keepdim=True)
        gates = torch.sigmoid(torch.exp(-distances / (2 * radius**2)) / (2.5 * radius))
        return Level(anchors, self.pool_balls(level.features, rows, offsets / radius, gates))

    def pool_balls(self, features: Tensor, rows: Tensor, offsets: Tensor, gates: Tensor) -> Tensor:
        """Apply the MLP to each neighbour, and return the maximum of the gated results.

        Args:
            features: ``[B, T, N, C]`` features of the points.
            rows: ``[B, T, M, K]`` indices of the neighbours, from ``find_neighbors``.
            offsets: ``[B, T, M, K, 3]`` offsets of the neighbours, in units of the radius.
            gates: ``[B, T, M, K, 1]`` positive weights of the neighbours.
        """
        weight: Any = self.linears[0].weight
        # Only a plain BatchNorm can be folded. A synchronised one needs the other ranks' inputs.
        is_single = [type(norm) for norm in self.norms] == [nn.BatchNorm1d]
        if is_single and weight.shape[1] <= _MOST_FUSED_INPUTS:
            inputs = torch.cat([offsets, gather_rows(features, rows).float()], dim=-1)
            with torch.autocast(inputs.device.type, enabled=False):
                folded = _fold_norm(weight, self.norms[0], inputs.flatten(0, -2))
            maxima = tube_embedding(torch.cat([gates * inputs, gates], dim=-1), folded)
        else:
            # Project before gathering, since there are fewer points than neighbours.
            projected = gather_rows(linear(features, weight[:, 3:].contiguous()), rows)
            x = self.norms[0]((projected + F.linear(offsets, weight[:, :3])).flatten(0, -2))
            for layer, norm in zip(self.linears[1:], self.norms[1:], strict=True):
                x = norm(layer(F.leaky_relu(x, LEAKY_SLOPE)))
            maxima = (gates * x.unflatten(0, rows.shape)).max(dim=-2).values
        # A leaky ReLU commutes with a positive gate and with the maximum, so it can come last.
        return F.leaky_relu(maxima, LEAKY_SLOPE)


def _fold_norm(weight: Tensor, norm: Any, inputs: Tensor) -> Tensor:
    """Merge a linear layer and its BatchNorm into one ``[C, D + 1]`` weight, with the bias last.

    In training, the statistics of the layer's outputs follow from those of its ``[n, D]`` inputs,
    so the outputs are never computed. The running statistics are updated as BatchNorm would.
    """
    mean, variance = norm.running_mean, norm.running_var
    if norm.training:
        center = inputs.mean(dim=0)
        centered = inputs - center
        covariance = centered.T @ centered / len(inputs)
        mean, variance = weight @ center, (weight @ covariance * weight).sum(dim=1).clamp(min=0)
        with torch.no_grad():
            norm.num_batches_tracked.add_(1)
            share = 1 / norm.num_batches_tracked if norm.momentum is None else norm.momentum
            norm.running_mean.lerp_(mean, share)
            norm.running_var.lerp_(variance * len(inputs) / max(len(inputs) - 1, 1), share)
    scale = norm.weight / (variance + norm.eps).sqrt()
    return torch.cat([scale[:, None] * weight, (norm.bias - scale * mean)[:, None]], dim=1)


@EMBEDDERS.register_module()
class MotionPointNetEmbedder(FilteringEmbedder):
    """Motion PointNet: PointNet++ in which each frame's anchors come from the next frame.

    This is the whole encoder, so it goes with ``IdentityBackbone``. Every stage keeps all frames.
    The lists have one entry for each stage, and their defaults are those of the authors' model for
    MSR-Action3D, whose clips are scaled to fit the unit ball.

    Args:
        radii: The radii of the balls, in the unit of the points after normalisation.
        widths: For each stage, the widths of its layers.
        neighbor_counts: The numbers of points K in a ball.
        spatial_strides: The factors by which the stages reduce the number of points.
        **kwargs: The other arguments of ``FilteringEmbedder``, such as ``point_features``.

    Examples:
        >>> embedder = MotionPointNetEmbedder(widths=[[8], [16], [32]], spatial_strides=[4, 4, 2])
        >>> embedder(Clip(torch.rand(2, 8, 128, 3))).grid
        (8, 4)

    Paper:
        Huang et al., 2024. On Exploring PDE Modeling for Point Cloud Video Representation Learning.
        https://arxiv.org/abs/2404.04720
    """

    local_tokens = False
    temporal_stride = 1

    def __init__(
        self,
        radii: Sequence[float] = (0.2, 0.4, 0.4),
        widths: Sequence[Sequence[int]] = ((64,), (128, 256), (512, 1024)),
        neighbor_counts: Sequence[int] = (48, 32, 8),
        spatial_strides: Sequence[int] = (32, 8, 2),
        **kwargs: Any,
    ) -> None:
        check_stages(
            radii=radii,
            widths=widths,
            neighbor_counts=neighbor_counts,
            spatial_strides=spatial_strides,
        )
        if not all(widths):
            raise FourdetError(f'Each stage in model.embedder.widths needs a layer, got {widths}.')
        super().__init__(radii[0], **kwargs)
        *inputs, self.channels = [3 + self.point_features, *(stage[-1] for stage in widths)]
        stages = zip(inputs, widths, radii, neighbor_counts, spatial_strides, strict=True)
        self.stages = nn.ModuleList(
            MotionStage(narrow, layers, (radius, count, self.empty_ball), stride)
            for narrow, layers, radius, count, stride in stages
        )

    def forward(self, clip: Clip) -> Tokens:
        """Turn a clip into the T × M tokens of the last stage."""
        clip = self.filtered(clip)
        extra = [] if clip.features is None else [clip.features]
        level = Level(clip.points, torch.cat([clip.points, *extra], dim=-1))
        for stage in self.stages:
            level = stage(level)
        assert level.features is not None
        return Tokens.from_grid(level.features, level.xyz)
