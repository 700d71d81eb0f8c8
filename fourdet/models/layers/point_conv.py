"""The downsampling and upsampling layers of the point 4D U-Net."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from fourdet.ops import curve_neighbors, interpolate_features
from fourdet.structures import Level

from .anchors import check_tube, find_neighbors, frame_windows, sample_anchors


def _mlp(widths: Sequence[int]) -> nn.Sequential:
    """Build an MLP for ``[n, C]`` rows, in which each layer is Linear, BatchNorm and ReLU."""
    layers = nn.Sequential()
    for narrow, wide in pairwise(widths):
        layers.extend([nn.Linear(narrow, wide, bias=False), nn.BatchNorm1d(wide), nn.ReLU(True)])
    return layers


class Point4DConv(nn.Module):
    """The downsampling layer of a U-Net.

    It samples anchors in every frame, and applies an MLP to each point of their tubes. It then
    takes the maximum within each frame of a tube, and sums over the frames.

    Args:
        in_channels: The width of the input features, which may be 0.
        widths: The widths of the layers. The offsets and the features are each projected to the
            first width and summed. The MLP has the remaining widths.
        radius: The radius of a tube.
        num_neighbors: The number of points K that a tube takes from each of its frames.
        spatial_stride: A frame of N points gets ``N // spatial_stride`` anchors.
        temporal_kernel: The number of frames W in a tube. It must be odd.

    Examples:
        >>> conv = Point4DConv(
        ...     0, [16, 32], radius=0.3, num_neighbors=8, spatial_stride=4, temporal_kernel=3
        ... )
        >>> conv(Level(torch.rand(2, 3, 64, 3), None)).features.shape
        torch.Size([2, 3, 16, 32])

    Paper:
        Fan, Yang and Kankanhalli, 2021. Point 4D Transformer Networks for Spatio-Temporal Modeling
        in Point Cloud Videos.
        https://openaccess.thecvf.com/content/CVPR2021/html/Fan_Point_4D_Transformer_Networks_for_Spatio-Temporal_Modeling_in_Point_Cloud_CVPR_2021_paper.html
    """

    def __init__(
        self,
        in_channels: int,
        widths: Sequence[int],
        radius: float,
        num_neighbors: int,
        spatial_stride: int,
        temporal_kernel: int,
    ) -> None:
        super().__init__()
        check_tube(radius, num_neighbors, temporal_kernel, spatial_stride)
        self.radius, self.num_neighbors = radius, num_neighbors
        self.spatial_stride, self.temporal_kernel = spatial_stride, temporal_kernel
        self.offset = _mlp([4, widths[0]])
        self.feature = _mlp([in_channels, widths[0]]) if in_channels else None
        self.mlp = _mlp(widths)

    def forward(self, level: Level) -> Level:
        """Reduce a level of N points to ``[B, T, N // spatial_stride, widths[-1]]`` features."""
        anchors = sample_anchors(level.xyz, self.spatial_stride)
        rows, offsets = self._neighbors(level.xyz, anchors)
        mixed = self.offset(offsets.flatten(0, -2))
        if self.feature is not None and level.features is not None:
            # Project before gathering. The result is the same, and there are fewer points than
            # neighbours.
            projected = self.feature[0](level.features.flatten(0, 2))
            mixed = mixed + self.feature[1:](projected.index_select(0, rows.flatten()))
        features = self.mlp(mixed).unflatten(0, rows.shape)
        return Level(anchors, features.max(dim=4).values.sum(dim=2))

    def _neighbors(self, xyz: Tensor, anchors: Tensor) -> tuple[Tensor, Tensor]:
        """Find the points of each anchor's tube.

        Returns:
            rows: ``[B, T, W, M, K]`` indices into the flattened points of the whole batch.
            offsets: ``[B, T, W, M, K, 4]`` values of dx, dy, dz and dt.
        """
        frames, dt = frame_windows(xyz, self.temporal_kernel, 1)
        rows, dxyz = find_neighbors(xyz, anchors, frames, self.radius, self.num_neighbors)
        return rows, torch.cat([dxyz, dt[..., None, None, None].expand_as(dxyz[..., :1])], dim=-1)


class PointUpConv(nn.Module):
    """The upsampling layer of a U-Net.

    It interpolates a coarse level's features at the points of a finer level, appends that level's
    own features (the skip connection), and applies an MLP.

    Args:
        in_channels: The width of the coarse level.
        skip_channels: The width of the finer level, which may be 0.
        widths: The widths of the MLP's layers.
        cell: If given, use the faster, approximate search of ``fourdet.ops.curve_neighbors`` with
            this cell size.

    Examples:
        >>> coarse = Level(torch.rand(2, 3, 16, 3), torch.randn(2, 3, 16, 32))
        >>> PointUpConv(32, 0, [8])(coarse, Level(torch.rand(2, 3, 64, 3), None)).features.shape
        torch.Size([2, 3, 64, 8])
    """

    def __init__(
        self, in_channels: int, skip_channels: int, widths: Sequence[int], cell: float | None = None
    ) -> None:
        super().__init__()
        self.cell = cell
        self.mlp = _mlp([in_channels + skip_channels, *widths])

    def forward(self, coarse: Level, fine: Level) -> Level:
        """Return the fine level's n points with new ``[B, T, n, widths[-1]]`` features."""
        assert coarse.features is not None
        points, known, queries = (x.flatten(0, 1) for x in (coarse.xyz, coarse.features, fine.xyz))
        nearest = None
        if self.cell:
            nearest = curve_neighbors(points, queries, min(3, points.shape[1]), self.cell)
        features = interpolate_features(points, known, queries, nearest).flatten(0, 1)
        if fine.features is not None:
            features = torch.cat([features, fine.features.flatten(0, 2)], dim=1)
        return Level(fine.xyz, self.mlp(features).unflatten(0, fine.xyz.shape[:3]))
