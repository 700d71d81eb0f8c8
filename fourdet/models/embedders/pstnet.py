"""PSTNet (Fan et al., 2021)."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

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
from ..layers.linear import Linear
from .base import FilteringEmbedder


class PSTConv(nn.Module):
    """A point spatio-temporal convolution: a sum over each ball, then a linear map over time.

    The first layer of a network sums a linear map of each neighbour's offset and extra channels.
    Later layers multiply the map of the offset by a map of the neighbour's features.
    """

    def __init__(
        self,
        widths: tuple[int, int, int],
        ball: tuple[float, int, EmptyBall],
        temporal_kernel: int,
        temporal_stride: int,
        spatial_stride: int,
        is_first: bool,
    ) -> None:
        super().__init__()
        check_tube(*ball[:2], temporal_kernel, temporal_stride, spatial_stride)
        narrow, mid, wide = widths
        self.ball, self.temporal_kernel = ball, temporal_kernel
        self.temporal_stride, self.spatial_stride = temporal_stride, spatial_stride
        self.offset = nn.Linear(3 + narrow if is_first else 3, mid, bias=False)
        self.feature = None if is_first else Linear(narrow, mid, bias=False)
        self.norm = nn.BatchNorm1d(temporal_kernel * mid)
        self.temporal = Linear(temporal_kernel * mid, wide, bias=False)
        bound = 1 / math.sqrt(3 + narrow)
        for layer in filter(None, (self.offset, self.feature)):
            nn.init.uniform_(layer.weight, -bound, bound)

    def forward(self, level: Level) -> Level:
        """Reduce a level of T frames and N points to L frames and M anchors."""
        xyz, stride = level.xyz, self.temporal_stride
        anchors = sample_anchors(xyz[:, ::stride], self.spatial_stride, self.feature is not None)
        frames, dt = frame_windows(xyz, self.temporal_kernel, stride)
        sums = self.sum_balls(level.features, *find_neighbors(xyz, anchors, frames, *self.ball))
        # A frame outside the clip, whose index was clamped, counts as zeros.
        anchor_frames = torch.arange(0, xyz.shape[1], stride, device=xyz.device)[:, None]
        sums = sums * (frames == anchor_frames + dt)[..., None, None]
        windows = sums.transpose(2, 3).flatten(3).flatten(0, 2)
        features = self.temporal(self.norm(windows).relu())
        return Level(anchors, features.unflatten(0, anchors.shape[:3]))

    def sum_balls(self, features: Tensor | None, rows: Tensor, offsets: Tensor) -> Tensor:
        """Return the ``[B, L, W, M, mid]`` sums over the balls that ``find_neighbors`` found."""
        if self.feature is None:
            if features is not None:
                offsets = torch.cat([offsets, gather_rows(features, rows)], dim=-1)
            return self.offset(offsets.sum(dim=-2))
        # Project before gathering, since there are far fewer points than neighbours. Summing over
        # the neighbours before mapping the offsets then avoids a product for each neighbour.
        moments = offsets.mT @ gather_rows(self.feature(features), rows)
        return (moments * self.offset.weight.T.contiguous()).sum(dim=-2)


@EMBEDDERS.register_module()
class PSTNetEmbedder(FilteringEmbedder):
    """PSTNet: stages of point spatio-temporal convolutions, with a ReLU between them.

    This is the whole encoder, so it goes with ``IdentityBackbone``. The lists have one entry for
    each stage, and their defaults are those of the authors' model for MSR-Action3D.

    Args:
        radius: The radius of the first stage, in the unit of the points after normalisation.
        num_neighbors: The number of points K that a tube takes from each of its frames.
        mid_widths: The widths of the sums over a ball.
        widths: The widths of the stages' outputs.
        radius_factors: The radii of the stages, as multiples of ``radius``.
        temporal_kernels: The odd numbers of frames in a tube.
        temporal_strides: The factors by which the stages reduce the number of frames.
        spatial_strides: The factors by which the stages reduce the number of points.
        **kwargs: The other arguments of ``FilteringEmbedder``, such as ``point_features``.

    Examples:
        >>> embedder = PSTNetEmbedder(radius=0.3, mid_widths=[8] * 6, widths=[16] * 6)
        >>> embedder(Clip(torch.rand(2, 8, 64, 3))).grid
        (2, 4)

    Paper:
        Fan, Yu, Ding, Yang and Kankanhalli, 2021. PSTNet: Point Spatio-Temporal Convolution on
        Point Cloud Sequences.
        https://arxiv.org/abs/2205.13713
    """

    local_tokens = False

    def __init__(
        self,
        radius: float,
        num_neighbors: int = 9,
        mid_widths: Sequence[int] = (45, 96, 192, 284, 768, 1536),
        widths: Sequence[int] = (64, 128, 256, 512, 1024, 2048),
        radius_factors: Sequence[float] = (1, 2, 2, 4, 4, 4),
        temporal_kernels: Sequence[int] = (1, 3, 3, 3, 3, 1),
        temporal_strides: Sequence[int] = (1, 2, 1, 2, 1, 1),
        spatial_strides: Sequence[int] = (2, 2, 1, 2, 1, 2),
        **kwargs: Any,
    ) -> None:
        super().__init__(radius, **kwargs)
        check_stages(
            mid_widths=mid_widths,
            widths=widths,
            radius_factors=radius_factors,
            temporal_kernels=temporal_kernels,
            temporal_strides=temporal_strides,
            spatial_strides=spatial_strides,
        )
        *inputs, self.channels = [self.point_features, *widths]
        self.temporal_stride = math.prod(temporal_strides)
        self.stages = nn.ModuleList(
            PSTConv(
                (inputs[stage], mid_widths[stage], widths[stage]),
                (radius * radius_factors[stage], num_neighbors, self.empty_ball),
                temporal_kernels[stage],
                temporal_strides[stage],
                spatial_strides[stage],
                is_first=stage == 0,
            )
            for stage in range(len(widths))
        )

    def forward(self, clip: Clip) -> Tokens:
        """Turn a clip into the L × M tokens of the last stage."""
        clip = self.filtered(clip)
        first, *others = self.stages
        level = first(Level(clip.points, clip.features))
        for stage in others:
            level = stage(Level(level.xyz, level.features.relu()))
        return Tokens.from_grid(level.features, level.xyz)
