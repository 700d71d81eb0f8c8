"""The encoder of a U-Net for whole lidar scans."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from fourdet.errors import FourdetError
from fourdet.ops import curve_order
from fourdet.registry import EMBEDDERS
from fourdet.structures import Clip, Level, Tokens
from fourdet.structures.tokens import take_rows

from ..layers.anchors import check_point_features
from ..layers.scan_conv import ScanStage
from .base import Embedder, build_embedder

_CELLS_IN_A_SPACING = 5
_SPACINGS_IN_A_NEIGHBORHOOD = 3
_ADAPTER_POINTS_PER_TOKEN = 2


@EMBEDDERS.register_module()
class ScanEmbedder(Embedder):
    """A U-Net's encoder whose time is near linear in the points. See ``docs/lidar.md``.

    Anchors are every k-th point along a Z-order curve, and neighbours are found along such curves.
    The first stage's tubes reach into other frames, and only anchor frames go further.

    Args:
        spacing: The typical distance between neighbouring points: the voxel size, in the unit of
            the normalised points.
        widths, depths: For each stage, its width and its number of blocks.
        adapter: A ``Point4DEmbedder`` or a ``GATSEmbedder``, which makes tubes around the last
            stage's anchors. Its tokens are added, and its tubes, times and keys go to the backbone.
        spatial_stride: A stage has one anchor for so many of the points before it.
        temporal_kernel: The frames of a first-stage tube: its anchor's, and those after it in the
            clip, which with ``PastFrames`` are the past ones.
        temporal_stride: The step between anchor frames. With at least a clip's frames, only the
            first is one, which is all that labelling it needs.
        num_neighbors: The points K that a tube takes from each frame.
        point_features: The number of channels F that each point has beside xyz.
        up_axis: The vertical axis: 0, 1 or 2, for x, y or z.
        init_cfg: As in MMEngine's ``BaseModule``.

    Example:
        >>> embedder = ScanEmbedder(
        ...     spacing=0.1, widths=[16, 32], depths=[1, 1], temporal_stride=3,
        ...     adapter=dict(type='Point4DEmbedder', radius=1.0),
        ... )
        >>> embedder(Clip(torch.randn(2, 3, 1024, 3))).grid
        (1, 64)

    Paper:
        Wu et al., 2024. Point Transformer V3: Simpler, Faster, Stronger.
        https://arxiv.org/abs/2312.10035
        Chen et al., 2023. Decoupled Local Aggregation for Point Cloud Learning.
        https://arxiv.org/abs/2308.16532
    """

    point_features: int
    temporal_stride: int

    def __init__(
        self,
        spacing: float,
        widths: Sequence[int],
        depths: Sequence[int],
        adapter: dict,
        spatial_stride: int = 4,
        temporal_kernel: int = 3,
        temporal_stride: int = 1,
        num_neighbors: int = 16,
        point_features: int = 0,
        up_axis: int = 2,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        if not 0 < len(widths) == len(depths):
            raise FourdetError('widths and depths need an entry a stage.')
        if min(spacing, spatial_stride, temporal_kernel, temporal_stride, num_neighbors) <= 0:
            raise FourdetError("The embedder's spacing, counts and strides must be above 0.")
        if up_axis not in (0, 1, 2):
            raise FourdetError(f'up_axis must be 0, 1 or 2, got {up_axis!r}.')
        *inputs, self.channels = [point_features, *widths]
        self.point_features, self.cell = point_features, spacing / _CELLS_IN_A_SPACING
        self.spatial_stride, self.temporal_stride = spatial_stride, temporal_stride
        self.temporal_kernel, self.stages = temporal_kernel, nn.ModuleList()
        for place, sizes in enumerate(zip(inputs, widths, depths, strict=True)):
            # The points lie on surfaces, so their spacing grows by the stride's square root.
            length = _SPACINGS_IN_A_NEIGHBORHOOD * spacing * spatial_stride ** (place / 2)
            stage = ScanStage(*sizes, length, num_neighbors, self.cell, up_axis, not place)
            self.stages.append(stage)
        fixed = {'channels': self.channels, 'temporal_stride': temporal_stride, 'position': False}
        self.adapter: Any = build_embedder({**adapter, **fixed})
        self.tube_shape, self.frame_interval = self.adapter.tube_shape, self.adapter.frame_interval
        self.offers = {'skip_channels': inputs, 'cell': self.cell, **self.adapter.offers}

    def forward(self, clip: Clip) -> Tokens:
        check_point_features(clip.features, self.point_features)
        points, stride = clip.points, self.temporal_stride
        if points.shape[2] < (fewest := self.spatial_stride ** len(self.stages)):
            raise FourdetError(
                f'Frames of {points.shape[2]} points are too few for model.embedder, whose last '
                f'stage has one anchor for {fewest}.'
            )
        channels = points[..., :0] if clip.features is None else clip.features
        levels = [Level(points[:, ::stride], channels[:, ::stride])]
        grid = levels[0].xyz.shape[:2]
        frames, features, dt = self._windows(points, channels)
        anchors = take_rows(frames[:, 0], curve_order(frames[:, 0], self.cell))
        for stage in self.stages:
            anchors = anchors[:, self.spatial_stride // 2 :: self.spatial_stride].contiguous()
            encoded = stage(frames, features, dt, anchors)
            levels.append(Level(anchors.unflatten(0, grid), encoded.unflatten(0, grid)))
            frames, features, dt = anchors[:, None], encoded[:, None], dt[:, :1]

        *finer, last = levels
        # A frame's points are in random order, so its first ones are a fair sample.
        sparse = points[:, :, : _ADAPTER_POINTS_PER_TOKEN * anchors.shape[1]]
        tokens = self.adapter.embed(Clip(sparse, clip.timestamps), last.xyz, None)
        own = encoded.unflatten(0, grid).flatten(1, 2)
        return tokens.replace(features=own + tokens.features, finer=tuple(finer))

    def _windows(self, points: Tensor, channels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For each of the B·L anchor frames: ``[W, N, ...]`` frames, its own first, and dt."""
        batch, length = points.shape[:2]
        steps, width = torch.arange(length, device=points.device), min(self.temporal_kernel, length)
        own = steps[:: self.temporal_stride, None]
        first = own.clamp(max=length - width)
        frames = first + (own - first + steps[:width]) % width
        dt = ((frames - own) / self.temporal_kernel).expand(batch, -1, -1)
        return points[:, frames].flatten(0, 1), channels[:, frames].flatten(0, 1), dt.flatten(0, 1)
