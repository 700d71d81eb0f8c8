"""P4Transformer's point 4D convolution."""

from typing import Literal

import torch
from torch import Tensor, nn

from fourdet.ops import (
    build_tubes,
    fit_planes,
    nearest_plane,
    tube_embedding,
)
from fourdet.registry import EMBEDDERS
from fourdet.structures import Clip, Tokens, Tubes

from ..layers.anchors import (
    check_point_features,
    check_robustness,
    check_tube,
    frame_windows,
    sample_anchors,
    without_outliers,
)
from .base import Embedder, TokenMask


@EMBEDDERS.register_module()
class Point4DEmbedder(Embedder):
    """The point 4D convolution of P4Transformer, which is the standard embedder.

    It chooses anchors in every ``temporal_stride``-th frame by farthest point sampling. Around each
    anchor it collects a tube: the points within ``radius`` in a few neighbouring frames. A linear
    layer maps each point's offset from the anchor to C channels, and the maximum over the tube is
    the anchor's token.

    Args:
        channels: The token width C, which is also the width of the backbone's input.
        radius: The radius of a tube, in the unit of the points after normalisation.
        num_neighbors: The number of points K that a tube takes from each of its frames.
        spatial_stride: A frame of N points gets ``N // spatial_stride`` anchors.
        temporal_kernel: The number of frames W in a tube. It must be odd.
        temporal_stride: The number of frames from one anchor frame to the next.
        point_features: The number F of channels that each point has besides x, y and z.
        position: Add a position embedding, which is a linear map of each anchor's (x, y, z, t).
        position_std: The standard deviation of the position embedding's initial weights. None keeps
            PyTorch's default.
        relu: Apply a ReLU to the tokens.
        empty_ball: What a tube takes from a frame that has no point within the radius: the
            ``'nearest'`` point, or the ``'first'`` point however far away it is, as in the authors'
            code.
        planes: The keyword arguments of ``fourdet.ops.fit_planes``. If given, planes are fitted to
            each anchor frame, and each token's ``group`` is its nearest plane. PPTr uses these
            groups.
        init_cfg: How to initialise the weights, as in MMEngine's ``BaseModule``.
        min_neighbors: A point with fewer neighbours than this in its frame is an outlier, and is
            used neither as an anchor nor in a tube. With 0, all points are used, as in the papers.
        outlier_radius: The distance within which those neighbours are counted, as a multiple of
            ``radius``.

    Examples:
        >>> embedder = Point4DEmbedder(channels=32, radius=0.3)
        >>> tokens = embedder(Clip(torch.rand(2, 8, 256, 3)))
        >>> tokens.grid, tokens.features.shape
        ((4, 8), torch.Size([2, 32, 32]))

    Paper:
        Fan, Yang and Kankanhalli, 2021. Point 4D Transformer Networks for Spatio-Temporal Modeling
        in Point Cloud Videos.
        https://openaccess.thecvf.com/content/CVPR2021/html/Fan_Point_4D_Transformer_Networks_for_Spatio-Temporal_Modeling_in_Point_Cloud_CVPR_2021_paper.html
    """

    takes_mask = True
    point_features: int
    radius: float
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
        point_features: int = 0,
        position: bool = True,
        position_std: float | None = None,
        relu: bool = False,
        empty_ball: Literal['first', 'nearest'] = 'nearest',
        planes: dict | None = None,
        init_cfg: dict | None = None,
        *,
        min_neighbors: int = 2,
        outlier_radius: float = 0.5,
    ) -> None:
        super().__init__(init_cfg)
        check_tube(radius, num_neighbors, temporal_kernel, spatial_stride, temporal_stride)
        check_robustness(empty_ball, min_neighbors, outlier_radius)
        self.min_neighbors, self.outlier_radius = min_neighbors, outlier_radius
        self.channels, self.radius, self.empty_ball = channels, radius, empty_ball
        self.tube_shape = (temporal_kernel, num_neighbors)
        self.spatial_stride, self.temporal_stride = spatial_stride, temporal_stride
        self.point_features = point_features
        self.planes = planes
        self.offset = nn.Linear(4 + point_features, channels, bias=False)
        self.position = nn.Linear(4, channels) if position else None
        if self.position is not None and position_std is not None:
            nn.init.normal_(self.position.weight, std=position_std)
            nn.init.zeros_(self.position.bias)
        self.activation = nn.ReLU() if relu else nn.Identity()

    def forward(self, clip: Clip, mask: TokenMask | None = None) -> Tokens:
        """Turn a clip into L × M tokens with their tubes, ordered by frame.

        Args:
            clip: The input clips.
            mask: If given, only the tokens that it leaves visible are returned.
        """
        if self.min_neighbors:
            clip = without_outliers(clip, self.outlier_radius * self.radius, self.min_neighbors)
        anchors = sample_anchors(clip.points[:, :: self.temporal_stride], self.spatial_stride)
        tokens = self.embed(clip, anchors, mask)
        if self.planes:
            planes = fit_planes(
                clip.points[:, :: self.temporal_stride].flatten(0, 1), **self.planes
            )
            group = nearest_plane(anchors.flatten(0, 1), planes).view(len(anchors), -1)
            tokens = tokens.replace(group=group.gather(1, tokens.index), num_groups=planes.shape[1])
        features = tokens.features
        if self.position is not None:
            # bf16 would round the coordinates to about three digits.
            with torch.autocast(features.device.type, enabled=False):
                features = features + self.position(tokens.xyzt)
        return tokens.replace(features=self.activation(features))

    def embed(self, clip: Clip, anchors: Tensor, mask: TokenMask | None) -> Tokens:
        """Make the tokens of ``[B, L, M, 3]`` anchors, without the position embedding."""
        tubes = self.tubes(clip, anchors, *self.windows(clip), self.radius)
        tokens = self.convolve(tubes, anchors, self.offset.weight)
        return tokens if mask is None else tokens.select(mask(tokens)[0])

    @staticmethod
    def convolve(
        tubes: Tubes, anchors: Tensor, weight: Tensor, time: Tensor | None = None
    ) -> Tokens:
        """Make a token from each tube, by applying ``weight`` to its points and max-pooling.

        Args:
            tubes: The tubes of all L × M anchors.
            anchors: ``[B, L, M, 3]`` anchor coordinates.
            weight: The ``[C, 4 + F]`` weight of the linear map.
            time: ``[B, L]`` times of the anchor frames. The default is 1, 2, ..., L.
        """
        features = tube_embedding(tubes.offsets.flatten(2, 3), weight)
        tokens = Tokens.from_grid(features.unflatten(1, anchors.shape[1:3]), anchors, time)
        return tokens.replace(tubes=tubes)

    def windows(self, clip: Clip) -> tuple[Tensor, Tensor]:
        """Return the ``[B, L, W]`` frame indices of the tubes, and their dt counted in frames."""
        return frame_windows(clip.points, self.tube_shape[0], self.temporal_stride)

    def tubes(
        self, clip: Clip, anchors: Tensor, frames: Tensor, time_offsets: Tensor, radius: float
    ) -> Tubes:
        """Build the tubes of ``[B, L, M, 3]`` anchors, as ``fourdet.ops.build_tubes`` describes."""
        check_point_features(clip.features, self.point_features)
        points = clip.points
        if clip.features is not None:
            points = torch.cat([points, clip.features], dim=-1)
        offsets, counts = build_tubes(
            points, anchors, frames, time_offsets, radius, self.tube_shape[1], empty=self.empty_ball
        )
        return Tubes(offsets.flatten(1, 2), counts.flatten(1, 2))
