"""The layers of the U-Net for whole lidar scans."""

import torch
from torch import Tensor, nn

from fourdet.ops import curve_neighbors, neighbor_max, tube_embedding
from fourdet.structures.tokens import take_rows

from .linear import Linear

# A minimum variance, which keeps the logarithms finite. It corresponds to a thickness of 1% of the
# stage's neighbourhood size.
_MIN_VARIANCE = 1e-4
_SHAPE_FEATURES = 10


def shape_features(offsets: Tensor, up_axis: int) -> Tensor:
    """Describe how long, wide, thick and upright each neighbourhood is.

    The features do not change when a neighbourhood turns about the vertical axis. They approximate
    the eigenvalue features of Weinmann et al. (2015) from the invariants of the covariance matrix,
    which avoids an eigendecomposition.

    Args:
        offsets: ``[..., K, 3]`` offsets from each anchor to its neighbours.
        up_axis: The vertical axis: 0 for x, 1 for y or 2 for z.

    Returns:
        ``[..., 10]`` features.
    """
    with torch.autocast(offsets.device.type, enabled=False):
        axes = [offsets[..., (up_axis + turn) % 3].contiguous() for turn in (1, 2, 0)]
        means = [axis.mean(dim=-1, keepdim=True) for axis in axes]
        x, y, z = (axis - mean for axis, mean in zip(axes, means, strict=True))
        xx, yy, zz = ((axis * axis).mean(dim=-1) + _MIN_VARIANCE for axis in (x, y, z))
        xy, xz, yz = (x * y).mean(dim=-1), (x * z).mean(dim=-1), (y * z).mean(dim=-1)
        # With eigenvalues a ≥ b ≥ c, the trace is a + b + c, the minors sum to ab + ac + bc, and
        # the determinant is abc. So trace, minors / trace and determinant / minors approximate a, b
        # and c.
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
    """A linear layer followed by BatchNorm, for ``[B, N, C]`` features."""

    def __init__(self, in_channels: int, channels: int, gain: float = 1.0) -> None:
        super().__init__()
        self.linear, self.norm = Linear(in_channels, channels, bias=False), nn.BatchNorm1d(channels)
        nn.init.constant_(self.norm.weight, gain)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(self.linear(x.flatten(0, 1))).unflatten(0, x.shape[:2])


class _LocalBlock(nn.Module):
    """A residual MLP on each point's features and its largest differences from its neighbours."""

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
    """One stage of ``ScanEmbedder``: a point 4D convolution, then blocks that mix nearby anchors.

    As in DeLA (Chen et al., 2023), the geometry is encoded once in each stage, and the blocks only
    pool features. This avoids running an MLP on every neighbour.

    Args:
        in_channels: The width of the input features, which may be 0.
        channels: The width C of the output features.
        depth: The number of blocks.
        length: The typical size of a neighbourhood. Offsets are divided by it.
        num_neighbors: The number of neighbours K to take from each frame.
        cell: The cell size for ``fourdet.ops.curve_neighbors``.
        up_axis: The vertical axis: 0 for x, 1 for y or 2 for z.
        is_first: Whether this is the first stage. Its input features are the sensor's few raw
            channels, so they are appended to the offsets instead of being projected separately.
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
        """Compute the features of the anchors.

        Args:
            frames: ``[B, W, N, 3]`` points of W frames, starting with the anchors' own frame.
            features: ``[B, W, N, F]`` features of those points.
            dt: ``[B, W]`` time of each frame relative to the anchors' frame.
            anchors: ``[B, M, 3]`` anchor coordinates.

        Returns:
            ``[B, M, C]`` features.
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
            own = rows[..., 4:].mean(dim=2)  # Average the raw channels, because they are noisy.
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
