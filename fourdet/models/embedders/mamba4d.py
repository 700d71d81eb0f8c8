"""The PointNet with which Mamba4D describes each frame of a tube."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from fourdet.errors import FourdetError
from fourdet.ops import build_tubes
from fourdet.registry import EMBEDDERS
from fourdet.structures import Clip, Tokens, Tubes

from ..layers.anchors import check_tube, frame_windows, sample_anchors
from ..layers.linear import Linear, linear
from .base import FilteringEmbedder, TokenMask


def _two_layers(narrow: int, hidden: int, wide: int) -> nn.Sequential:
    return nn.Sequential(
        Linear(narrow, hidden), nn.BatchNorm1d(hidden), nn.ReLU(True), Linear(hidden, wide)
    )


@EMBEDDERS.register_module()
class Mamba4DEmbedder(FilteringEmbedder):
    """Mamba4D's embedder, which applies a small PointNet to each frame of a tube.

    Anchors and tubes are those of ``Point4DEmbedder``. The PointNet reads absolute coordinates, and
    an MLP of the anchor's position and the frame's dt is added to its result. A token is the
    concatenation of its W frames' results, which the ``Mamba4D`` backbone merges.

    Args:
        channels: The width C of the result for one frame. A token is W × C wide.
        radius: The radius of a tube, in the unit of the points after normalisation.
        num_neighbors: The number of points K that a tube takes from each of its frames.
        spatial_stride: A frame of N points gets ``N // spatial_stride`` anchors.
        temporal_kernel: The number of frames W in a tube. It must be odd.
        temporal_stride: The number of frames from one anchor frame to the next.
        widths: The three hidden widths of the PointNet.
        position_channels: The hidden width of the position's MLP.
        **kwargs: The other arguments of ``FilteringEmbedder``, such as ``point_features``.

    Examples:
        >>> embedder = Mamba4DEmbedder(channels=32, radius=0.3, widths=[8, 16, 32])
        >>> embedder(Clip(torch.rand(2, 8, 256, 3))).features.shape
        torch.Size([2, 32, 96])

    Paper:
        Liu et al., 2025. Mamba4D: Efficient 4D Point Cloud Video Understanding with Disentangled
        Spatial-Temporal State Space Models.
        https://arxiv.org/abs/2405.14338
    """

    takes_mask = True
    tube_shape: tuple[int, int]
    temporal_stride: int

    def __init__(
        self,
        channels: int,
        radius: float,
        num_neighbors: int = 32,
        spatial_stride: int = 32,
        temporal_kernel: int = 3,
        temporal_stride: int = 2,
        widths: Sequence[int] = (128, 256, 512),
        position_channels: int = 128,
        **kwargs: Any,
    ) -> None:
        super().__init__(radius, **kwargs)
        check_tube(radius, num_neighbors, temporal_kernel, spatial_stride, temporal_stride)
        if len(widths) != 3:
            raise FourdetError(f'model.embedder.widths must have three entries, got {widths}.')
        self.channels, self.offers = temporal_kernel * channels, {'slots': temporal_kernel}
        self.tube_shape = (temporal_kernel, num_neighbors)
        self.spatial_stride, self.temporal_stride = spatial_stride, temporal_stride
        self.point_mlp = _two_layers(3 + self.point_features, widths[0], widths[1])
        self.ball_mlp = _two_layers(2 * widths[1], widths[2], channels)
        self.position = nn.Sequential(
            nn.Linear(4, position_channels), nn.GELU(), Linear(position_channels, channels)
        )

    def forward(self, clip: Clip, mask: TokenMask | None = None) -> Tokens:
        """Turn a clip into L × M tokens with their tubes, ordered by frame.

        Args:
            clip: The input clips.
            mask: If given, only the tokens that it leaves visible are computed and returned. It
                sees their positions and tubes, but no features yet.
        """
        tokens = self._places(self.filtered(clip))
        if mask is not None:
            tokens = tokens.select(mask(tokens)[0])
        assert tokens.tubes is not None
        offsets, anchors = tokens.tubes.offsets, tokens.xyz[:, :, None]
        points = torch.cat([offsets[..., :3] + anchors[..., None, :], offsets[..., 4:]], dim=-1)
        dt = offsets[..., 0, 3:4]
        positions = self.position(torch.cat([anchors.expand(*dt.shape[:3], 3), dt], dim=-1))
        features = self.encode_balls(points.flatten(0, 2)).view_as(positions) + positions
        return tokens.replace(features=features.flatten(2))

    def _places(self, clip: Clip) -> Tokens:
        """Choose the anchors and build their tubes. The features are the anchors' coordinates."""
        (window, neighbors), points = self.tube_shape, clip.points
        anchors = sample_anchors(points[:, :: self.temporal_stride], self.spatial_stride)
        frames, dt = frame_windows(points, window, self.temporal_stride)
        if clip.features is not None:
            points = torch.cat([points, clip.features], dim=-1)
        offsets, counts = build_tubes(
            points, anchors, frames, dt, self.radius, neighbors, empty=self.empty_ball
        )
        tubes = Tubes(offsets.flatten(1, 2), counts.flatten(1, 2))
        return Tokens.from_grid(anchors, anchors).replace(tubes=tubes)

    def encode_balls(self, points: Tensor) -> Tensor:
        """Apply the PointNet to ``[n, K, 3 + F]`` balls of points, and return ``[n, C]``."""
        each = self.point_mlp(points.flatten(0, 1)).unflatten(0, points.shape[:2])
        # The next layer reads the ball's maximum beside each point. That half of its product is the
        # same for all K points, so it is computed once.
        first: Any = self.ball_mlp[0]
        of_ball, of_point = (half.contiguous() for half in first.weight.chunk(2, dim=1))
        mixed = (
            linear(each, of_point) + linear(each.max(dim=1).values, of_ball, first.bias)[:, None]
        )
        encoded = self.ball_mlp[1:](mixed.flatten(0, 1))
        return encoded.unflatten(0, points.shape[:2]).max(dim=1).values
