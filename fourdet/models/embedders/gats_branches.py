"""The two modules that GATS adds to the point 4D convolution."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fourdet.ops import gaussian_moments
from fourdet.structures import Tubes


def _mlp(in_channels: int, channels: int) -> nn.Module:
    return nn.Sequential(nn.Linear(in_channels, channels), nn.GELU(), nn.Linear(channels, channels))


class GaussianBranch(nn.Module):
    """The Gaussian-weighted convolution, its gate, and the adapter's Gaussian-aware branch.

    Args:
        columns: The width 4 + F of an offset.
        sigmas: The scales of the distance kernel, in radii.
        epsilon: Added to the covariance's diagonal, in squared radii.
        gate: The first a and b of α = sigmoid(a·log cond(Σ) + b).
    """

    def __init__(
        self,
        channels: int,
        columns: int,
        sigmas: Sequence[float],
        epsilon: float,
        gate: Sequence[float],
    ) -> None:
        super().__init__()
        self.sigmas, self.epsilon = tuple(sigmas), epsilon
        self.convolution = _mlp(len(sigmas) * columns * (columns + 1), channels)
        self.adapter = _mlp(3 + 9 + 1, channels)
        self.gate = nn.Linear(1, 1)
        nn.init.constant_(self.gate.weight, gate[0])
        nn.init.constant_(self.gate.bias, gate[1])

    def forward(self, tubes: Tubes, units: Tensor, radius: float) -> tuple[Tensor, Tensor, Tensor]:
        """The ``[B, S, C]`` robust and adapter features, and the ``[B, S, 1]`` gate α.

        Args:
            units: ``[4 + F]`` factors that bring offsets to radii and to scaled time.
        """
        # A neighbour's features are its offset and the products of its entries, so that
        # motion (dx·dt) survives the sum, and no neighbour needs C channels.
        shape, moments = gaussian_moments(
            tubes.offsets, tubes.counts, radius, self.sigmas, self.epsilon
        )
        factors = units[:, None] * torch.cat([units.new_ones(1), units])
        moments = moments.flatten(2) * factors.flatten().repeat(len(self.sigmas))
        with torch.autocast(shape.device.type, enabled=False):
            gate = self.gate(shape[..., -1:]).sigmoid()
        return self.convolution(moments), self.adapter(shape), gate


class TemporalBranch(nn.Module):
    """The adapter's temporal-scaling branch: a tube's time and velocity."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.adapter = _mlp(1 + 3, channels)

    def forward(self, tubes: Tubes, units: Tensor, time: Tensor) -> Tensor:
        """``[B, S, C]`` from the tubes and their ``[B, S]`` times."""
        velocity = self.velocity(tubes) * units[:3] / units[3]
        return self.adapter(torch.cat([time.log()[..., None], velocity], dim=-1))

    @staticmethod
    def velocity(tubes: Tubes) -> Tensor:
        """``[B, S, 3]`` least-squares slope of the frames' centroids over dt; 0 with one frame."""
        shares = tubes.valid / tubes.counts.clamp(min=1)[..., None]
        centroids = torch.stack([(tubes.offsets[..., i] * shares).sum(dim=3) for i in range(3)], -1)
        seen, dt = (tubes.counts > 0)[..., None], tubes.offsets[:, :, :, :1, 3]
        mean_dt = (dt * seen).sum(dim=2, keepdim=True) / seen.sum(dim=2, keepdim=True).clamp(min=1)
        dt = (dt - mean_dt) * seen
        return (dt * centroids).sum(dim=2) / dt.square().sum(dim=2).clamp(min=1e-3)
