"""The layers of the U-Net for whole lidar scans."""

import torch
from torch import Tensor, nn

from fourdet.ops import curve_neighbors, neighbor_max, tube_embedding
from fourdet.structures.tokens import take_rows

from .linear import Linear

# A variance that keeps logarithms finite: in a stage's own lengths, a thickness of 1%.
_MIN_VARIANCE = 1e-4
_SHAPE_FEATURES = 10


def shape_features(offsets: Tensor, up_axis: int) -> Tensor:
    """How long, wide, thick and upright each neighbourhood is, whichever way it faces.

    These are the eigenvalue features of Weinmann et al. (2015), from the covariance's invariants.

    Args:
        offsets: ``[..., K, 3]`` from each anchor to its neighbours.

    Returns:
        ``[..., 10]``.
    """
    with torch.autocast(offsets.device.type, enabled=False):
        axes = [offsets[..., (up_axis + turn) % 3].contiguous() for turn in (1, 2, 0)]
        means = [axis.mean(dim=-1, keepdim=True) for axis in axes]
        x, y, z = (axis - mean for axis, mean in zip(axes, means, strict=True))
        xx, yy, zz = ((axis * axis).mean(dim=-1) + _MIN_VARIANCE for axis in (x, y, z))
        xy, xz, yz = (x * y).mean(dim=-1), (x * z).mean(dim=-1), (y * z).mean(dim=-1)
        # The sums of the eigenvalues' products by ones, twos and threes. Each over the one before
        # is about the next eigenvalue.
        trace, footprint = xx + yy + zz, xx * yy - xy * xy
        minors = (footprint + xx * zz - xz * xz + yy * zz - yz * yz).clamp(min=_MIN_VARIANCE**2)
        determinant = zz * footprint + 2 * xy * xz * yz - xx * yz * yz - yy * xz * xz
        variances = torch.stack([trace, minors / trace, determinant / minors, zz], dim=-1)
        others = [
            footprint / minors,  # 1 for a level plane, and 0 for a wall.
            zz / trace,  # 1 for a pole.
            means[2][..., 0],
            (means[0] * means[0] + means[1] * means[1])[..., 0].sqrt(),  # Large at an edge.
            axes[2].amax(dim=-1),
            axes[2].amin(dim=-1),
        ]
        sizes = variances.clamp(min=_MIN_VARIANCE / 4).log() / 3 + 1
        return torch.cat([sizes, 2 * torch.stack(others, dim=-1).tanh()], dim=-1)


class _NormedLinear(nn.Module):
    """Linear and BatchNorm on ``[B, N, C]``."""

    def __init__(self, in_channels: int, channels: int, gain: float = 1.0) -> None:
        super().__init__()
        self.linear, self.norm = Linear(in_channels, channels, bias=False), nn.BatchNorm1d(channels)
        nn.init.constant_(self.norm.weight, gain)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(self.linear(x.flatten(0, 1))).unflatten(0, x.shape[:2])


class _LocalBlock(nn.Module):
    """Adds the largest differences to the neighbours' features, and then an MLP's output."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.to_neighbors = Linear(channels, channels, bias=False)
        self.mlp = nn.Sequential(
            Linear(2 * channels, 2 * channels),
            nn.ReLU(True),
            _NormedLinear(2 * channels, channels, 0.3),
        )

    def forward(self, x: Tensor, neighbors: Tensor) -> Tensor:
        sent = self.to_neighbors(x)
        return x + self.mlp(torch.cat([x, neighbor_max(sent, neighbors) - sent], dim=-1))


class ScanStage(nn.Module):
    """A point 4D convolution onto fewer anchors, and then blocks that mix neighbouring anchors.

    As in DeLA (Chen et al., 2023), geometry is encoded once a stage, and the blocks only pool
    features. No neighbour then needs an MLP of its own.

    Args:
        in_channels: The width of the points' features, which may be 0.
        channels, depth: The width of the anchors' features, and the number of blocks.
        length: The typical size of a neighbourhood, by which offsets are divided.
        num_neighbors, cell, up_axis: As in :class:`~fourdet.models.embedders.ScanEmbedder`.
        is_first: The features are the sensor's few channels, and so join the offsets.
    """

    def __init__(
        self,
        in_channels: int,
        channels: int,
        depth: int,
        length: float,
        num_neighbors: int,
        cell: float,
        up_axis: int,
        is_first: bool,
    ) -> None:
        super().__init__()
        self.length, self.num_neighbors, self.cell = length, num_neighbors, cell
        self.up_axis = up_axis
        raw = in_channels if is_first else 0
        self.offset = nn.Linear(4 + raw, channels, bias=False)
        self.feature = None if is_first else Linear(in_channels, channels, bias=False)
        self.mix = nn.Sequential(
            _NormedLinear(channels + 2 * _SHAPE_FEATURES + in_channels, channels),
            nn.ReLU(True),
            _NormedLinear(channels, channels),
        )
        self.blocks = nn.ModuleList(_LocalBlock(channels) for _ in range(depth))

    def _nearest(self, points: Tensor, queries: Tensor) -> Tensor:
        count = min(self.num_neighbors, points.shape[1])
        return curve_neighbors(points, queries, count, self.cell)

    def forward(self, frames: Tensor, features: Tensor, dt: Tensor, anchors: Tensor) -> Tensor:
        """The ``[B, M, C]`` features of ``[B, M, 3]`` anchors.

        Args:
            frames, features: ``[B, W, N, 3]`` and ``[B, W, N, F]``, the anchors' own frame first.
            dt: ``[B, W]`` each frame's time from that one.
        """
        window = frames.shape[:2]
        queries = anchors[:, None].expand(-1, window[1], -1, -1).flatten(0, 1)
        tubes = self._nearest(frames.flatten(0, 1), queries)
        offsets = (take_rows(frames.flatten(0, 1), tubes) - queries[:, :, None]) / self.length
        columns = [offsets, dt.reshape(-1, 1, 1, 1).expand(*offsets.shape[:3], 1)]
        if self.feature is None:
            columns.append(take_rows(features.flatten(0, 1), tubes))
        rows = torch.cat(columns, dim=-1).unflatten(0, window).transpose(1, 2).flatten(2, 3)
        pooled = tube_embedding(rows, self.offset.weight)
        if self.feature is None:
            own = rows[..., 4:].mean(dim=2)  # A sensor's channels are noisy.
        else:
            pooled = pooled + neighbor_max(self.feature(features[:, 0]), tubes)
            own = take_rows(features[:, 0], tubes[..., 0])

        neighbors = self._nearest(anchors, anchors)
        around = (take_rows(anchors, neighbors) - anchors[:, :, None]) / (2 * self.length)
        shapes = [shape_features(x, self.up_axis) for x in (offsets[:: window[1]], around)]
        x = self.mix(torch.cat([pooled, *shapes, own], dim=-1))
        for block in self.blocks:
            x = block(x, neighbors)
        return x
