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
    """A U-Net encoder for whole lidar scans, whose cost is nearly linear in the number of points.

    Each stage keeps every k-th point along a Z-order curve as an anchor, and finds neighbours along
    such curves too. The first stage gathers points from several frames. Later stages process only
    the anchor frames. Use it with ``UNetDecoder``.

    Args:
        spacing: The typical distance between neighbouring points, which is usually the voxel size,
            in the unit of the points after normalisation.
        widths: The width of each stage.
        depths: The number of blocks in each stage.
        adapter: The config of a ``Point4DEmbedder`` or ``GATSEmbedder``, which builds tubes around
            the last stage's anchors. Its features are added to that stage's, and the backbone
            receives its tubes, times and keys.
        spatial_stride: Each stage keeps one in this many points.
        temporal_kernel: The number of frames in a tube of the first stage: the anchor frame and the
            frames after it in the clip. With ``PastFrames``, those are earlier in time.
        temporal_stride: The number of frames from one anchor frame to the next. To label only a
            clip's first frame, set it to the clip's length.
        num_neighbors: The number of points K that a tube takes from each frame.
        point_features: The number F of channels that each point has besides x, y and z.
        up_axis: The vertical axis: 0 for x, 1 for y or 2 for z.
        init_cfg: How to initialise the weights, as in MMEngine's ``BaseModule``.

    Examples:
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
            raise FourdetError(
                "ScanEmbedder's widths and depths must have one entry for each stage, got "
                f'{len(widths)} and {len(depths)} entries.'
            )
        if min(spacing, spatial_stride, temporal_kernel, temporal_stride, num_neighbors) <= 0:
            raise FourdetError(
                "ScanEmbedder's spacing, spatial_stride, temporal_kernel, temporal_stride and "
                'num_neighbors must be above 0.'
            )
        if up_axis not in (0, 1, 2):
            raise FourdetError(f'up_axis must be 0, 1 or 2, got {up_axis!r}.')
        *inputs, self.channels = [point_features, *widths]
        self.point_features, self.cell = point_features, spacing / _CELLS_IN_A_SPACING
        self.spatial_stride, self.temporal_stride = spatial_stride, temporal_stride
        self.temporal_kernel, self.stages = temporal_kernel, nn.ModuleList()
        for place, sizes in enumerate(zip(inputs, widths, depths, strict=True)):
            # The points lie on surfaces, so each stage multiplies their spacing by the square root
            # of the stride.
            length = _SPACINGS_IN_A_NEIGHBORHOOD * spacing * spatial_stride ** (place / 2)
            stage = ScanStage(*sizes, length, num_neighbors, self.cell, up_axis, not place)
            self.stages.append(stage)
        fixed = {'channels': self.channels, 'temporal_stride': temporal_stride, 'position': False}
        self.adapter: Any = build_embedder({**adapter, **fixed})
        self.tube_shape, self.frame_interval = self.adapter.tube_shape, self.adapter.frame_interval
        self.offers = {'skip_channels': inputs, 'cell': self.cell, **self.adapter.offers}

    def forward(self, clip: Clip) -> Tokens:
        """Turn a clip into the last stage's tokens, with the earlier levels as ``finer``."""
        check_point_features(clip.features, self.point_features)
        points, stride = clip.points, self.temporal_stride
        if points.shape[2] < (fewest := self.spatial_stride ** len(self.stages)):
            raise FourdetError(
                f'model.embedder needs at least {fewest} points in each frame, but the frames have '
                f'{points.shape[2]}. Sample more points, or lower its spatial_stride.'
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
        """Gather the W frames that the first stage reads for each anchor frame, its own first.

        Returns:
            points: ``[B * L, W, N, 3]`` coordinates.
            channels: ``[B * L, W, N, F]`` extra channels.
            dt: ``[B * L, W]`` frame offsets from the anchor frame, divided by ``temporal_kernel``.
        """
        batch, length = points.shape[:2]
        steps, width = torch.arange(length, device=points.device), min(self.temporal_kernel, length)
        own = steps[:: self.temporal_stride, None]
        first = own.clamp(max=length - width)
        frames = first + (own - first + steps[:width]) % width
        dt = ((frames - own) / self.temporal_kernel).expand(batch, -1, -1)
        return points[:, frames].flatten(0, 1), channels[:, frames].flatten(0, 1), dt.flatten(0, 1)
