"""P4Transformer's point 4D convolution."""

from typing import Literal

import torch
from torch import Tensor, nn

from fourdet.errors import FourdetError
from fourdet.ops import (
    build_tubes,
    fit_planes,
    nearest_plane,
    tube_embedding,
)
from fourdet.ops.contracts import MAX_NEIGHBORS
from fourdet.registry import EMBEDDERS
from fourdet.structures import Clip, Tokens, Tubes

from ..layers.anchors import (
    check_point_features,
    check_tube,
    frame_windows,
    sample_anchors,
    without_outliers,
)
from .base import Embedder, TokenMask


@EMBEDDERS.register_module()
class Point4DEmbedder(Embedder):
    """The point 4D convolution: a token for each anchor, max-pooled over the anchor's tube.

    Args:
        channels: The width C of the tokens, and so of the backbone.
        radius: The radius of a tube, in the unit of the normalised points.
        num_neighbors: The points K that a tube takes from each of its frames.
        spatial_stride: A frame of N points gets ``N // spatial_stride`` anchors.
        temporal_kernel: The frames of a tube, an odd number.
        temporal_stride: The step between anchor frames.
        point_features: The number of channels F that each point has beside xyz.
        position: Add a position embedding: a linear map of each anchor's (x, y, z, t).
        position_std: The standard deviation of that map's initial weights. None keeps PyTorch's
            default.
        relu: End with a ReLU.
        empty_ball: What a tube takes from a frame that has no point within the radius: the
            ``'nearest'`` point or, as the authors' code does, the ``'first'``, however far away.
        planes: Give each token the plane that its anchor lies on as its group, for PPTr. These are
            the keyword arguments of :func:`fourdet.ops.fit_planes`.
        init_cfg: As in MMEngine's ``BaseModule``.
        min_neighbors: A point with fewer others near it in its frame is an outlier, which becomes
            no anchor and enters no tube. With 0, all points count, as in the papers.
        outlier_radius: What counts as near for that, in radii.

    Example:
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
        if empty_ball not in ('first', 'nearest'):
            raise FourdetError(f"empty_ball must be 'first' or 'nearest', got {empty_ball!r}.")
        if not (isinstance(min_neighbors, int) and 0 <= min_neighbors < MAX_NEIGHBORS):
            raise FourdetError(
                f'min_neighbors must be a whole number from 0 to {MAX_NEIGHBORS - 1:,}, got '
                f'{min_neighbors!r}.'
            )
        if not outlier_radius > 0:
            raise FourdetError(f'outlier_radius must be above 0, got {outlier_radius}.')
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
        """L × M tokens, frame by frame, with their tubes; or those that ``mask`` leaves visible."""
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
            # bf16 would round coordinates to three digits.
            with torch.autocast(features.device.type, enabled=False):
                features = features + self.position(tokens.xyzt)
        return tokens.replace(features=self.activation(features))

    def embed(self, clip: Clip, anchors: Tensor, mask: TokenMask | None) -> Tokens:
        """The tokens of ``[B, L, M, 3]`` anchors, before the position is added."""
        tubes = self.tubes(clip, anchors, *self.windows(clip), self.radius)
        tokens = self.convolve(tubes, anchors, self.offset.weight)
        return tokens if mask is None else tokens.select(mask(tokens)[0])

    @staticmethod
    def convolve(
        tubes: Tubes, anchors: Tensor, weight: Tensor, time: Tensor | None = None
    ) -> Tokens:
        """The maximum of the ``[C, 4 + F]`` map over each tube."""
        features = tube_embedding(tubes.offsets.flatten(2, 3), weight)
        tokens = Tokens.from_grid(features.unflatten(1, anchors.shape[1:3]), anchors, time)
        return tokens.replace(tubes=tubes)

    def windows(self, clip: Clip) -> tuple[Tensor, Tensor]:
        """The ``[B, L, W]`` frames around each anchor frame, and their dt in frames."""
        return frame_windows(clip.points, self.tube_shape[0], self.temporal_stride)

    def tubes(
        self, clip: Clip, anchors: Tensor, frames: Tensor, time_offsets: Tensor, radius: float
    ) -> Tubes:
        """The tubes of ``[B, L, M, 3]`` anchors over ``[B, L, W]`` windows."""
        check_point_features(clip.features, self.point_features)
        points = clip.points
        if clip.features is not None:
            points = torch.cat([points, clip.features], dim=-1)
        offsets, counts = build_tubes(
            points, anchors, frames, time_offsets, radius, self.tube_shape[1], empty=self.empty_ball
        )
        return Tubes(offsets.flatten(1, 2), counts.flatten(1, 2))
