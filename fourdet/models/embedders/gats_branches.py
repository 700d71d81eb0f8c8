"""The two modules that GATS adds to the point 4D convolution."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fourdet.ops import gaussian_moments
from fourdet.ops.gaussian import weighted_shape
from fourdet.structures import Tubes

# A tube's velocity is a small part of a radius a frame, and the other moments are near 1.
_VELOCITY_GAIN = 4
# Doubling the frame gap opens the gate as much as a condition number that is 2⁴ times as large.
_GAP_WEIGHT = 4


def _mlp(in_channels: int, channels: int) -> nn.Module:
    return nn.Sequential(nn.Linear(in_channels, channels), nn.GELU(), nn.Linear(channels, channels))


class GaussianBranch(nn.Module):
    """The Gaussian-weighted convolution, its gate, and the adapter's Gaussian-aware branch.

    Args:
        columns: The width 4 + F of an offset.
        sigmas: The scales of the distance kernel, in radii.
        epsilon: Added to the covariance's diagonal, in squared radii.
        gate: The first a and b of α = sigmoid(a·log cond(Σ) + b).
        reweight, normalize_time: As in ``GATSEmbedder``.
    """

    def __init__(
        self,
        channels: int,
        columns: int,
        sigmas: Sequence[float],
        epsilon: float,
        gate: Sequence[float],
        reweight: bool = False,
        normalize_time: bool = False,
    ) -> None:
        super().__init__()
        self.sigmas, self.epsilon = tuple(sigmas), epsilon
        self.reweight, self.normalize_time = reweight, normalize_time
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
        if self.reweight:
            widest = moments[:, :, self.sigmas.index(max(self.sigmas))]
            in_radii = torch.cat([widest[..., :3, :1], widest[..., :3, 1:4] / radius], -1) / radius
            shape = weighted_shape(in_radii, self.epsilon)
        uncertainty = shape[..., -1:]
        if self.normalize_time:
            gap = self.frame_gap(tubes)
            factors = _gap_normalized_factors(units.detach(), gap)
            uncertainty = uncertainty + _GAP_WEIGHT * gap.log().relu()
        else:
            factors = _product_factors(units)
        moments = moments.flatten(2) * factors.flatten(-2).tile(len(self.sigmas))
        with torch.autocast(shape.device.type, enabled=False):
            gate = self.gate(uncertainty).sigmoid()
        return self.convolution(moments), self.adapter(shape), gate

    @staticmethod
    def frame_gap(tubes: Tubes) -> Tensor:
        """``[B, S, 1]`` RMS dt of the slots off the centre, at least 0.1."""
        dt = tubes.offsets[:, :, :, 0, 3]
        squared = dt.square().sum(dim=2, keepdim=True) / max(1, dt.shape[2] - 1)
        return squared.clamp(min=1e-2).sqrt()


def _product_factors(units: Tensor) -> Tensor:
    """The ``[..., D, 1 + D]`` factors of the moments, from the ``[..., D]`` of the offsets."""
    return units[..., None] * F.pad(units, (1, 0), value=1.0)[..., None, :]


def _gap_normalized_factors(units: Tensor, gap: Tensor) -> Tensor:
    """``[B, S, D, 1 + D]`` factors that count dt in gaps, and make dx·dt a velocity."""
    columns = torch.arange(len(units), device=units.device)
    factors = _product_factors(torch.where(columns == 3, 1 / gap, units))
    rows, others = columns[:, None], F.pad(columns, (1, 0), value=len(units))
    is_motion = (rows < 3) & (others == 3) | (rows == 3) & (others < 3)
    return torch.where(is_motion, factors * _VELOCITY_GAIN / gap[..., None], factors)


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
