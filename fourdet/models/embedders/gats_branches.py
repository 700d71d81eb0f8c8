"""The two modules that GATS adds to the point 4D convolution."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fourdet.ops import gaussian_moments
from fourdet.ops.gaussian import weighted_shape
from fourdet.structures import Tubes

# A tube moves only a small fraction of the radius per frame. This gain brings its velocity closer
# to the size of the other moments, which are near 1.
_VELOCITY_GAIN = 4
# Doubling the time between frames opens the gate as much as multiplying the condition number by 2⁴.
_GAP_WEIGHT = 4


def _mlp(in_channels: int, channels: int) -> nn.Module:
    return nn.Sequential(nn.Linear(in_channels, channels), nn.GELU(), nn.Linear(channels, channels))


class GaussianBranch(nn.Module):
    """The Gaussian module of GATS: a Gaussian-weighted convolution, shape features and a gate.

    Args:
        channels: The token width C.
        columns: The width 4 + F of a tube's offsets.
        sigmas: The widths of the distance kernels, as multiples of the radius.
        epsilon: Added to the diagonal of the covariance Σ, in units of the radius squared.
        gate: The initial a and b of the gate α = sigmoid(a·log cond(Σ) + b).
        reweight: As in ``GATSEmbedder``.
        normalize_time: As in ``GATSEmbedder``.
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
        """Compute the module's features and gate for each tube.

        Args:
            tubes: The tubes of S tokens.
            units: ``[4 + F]`` factors that convert the offsets to units of the radius and to scaled
                time.
            radius: The embedder's radius.

        Returns:
            robust: ``[B, S, C]`` output of the Gaussian-weighted convolution.
            shape: ``[B, S, C]`` features of the tube's mean and covariance.
            gate: ``[B, S, 1]`` values of α.
        """
        # Each neighbour is described by its offset and the pairwise products of the offset's
        # entries. The products keep motion (dx·dt) visible after summing over the tube, and the MLP
        # then runs once for each tube instead of once for each neighbour.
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
        """Return the ``[B, S, 1]`` root mean square dt of the non-central frames, at least 0.1."""
        dt = tubes.offsets[:, :, :, 0, 3]
        squared = dt.square().sum(dim=2, keepdim=True) / max(1, dt.shape[2] - 1)
        return squared.clamp(min=1e-2).sqrt()


def _product_factors(units: Tensor) -> Tensor:
    """Turn ``[..., D]`` scale factors of the offsets into ``[..., D, 1 + D]`` of their moments."""
    return units[..., None] * F.pad(units, (1, 0), value=1.0)[..., None, :]


def _gap_normalized_factors(units: Tensor, gap: Tensor) -> Tensor:
    """Return ``[B, S, D, 1 + D]`` factors that divide dt by ``gap`` and make dx·dt a velocity."""
    columns = torch.arange(len(units), device=units.device)
    factors = _product_factors(torch.where(columns == 3, 1 / gap, units))
    rows, others = columns[:, None], F.pad(columns, (1, 0), value=len(units))
    is_motion = (rows < 3) & (others == 3) | (rows == 3) & (others < 3)
    return torch.where(is_motion, factors * _VELOCITY_GAIN / gap[..., None], factors)


class TemporalBranch(nn.Module):
    """The temporal module of GATS: an MLP of each tube's time and velocity.

    Args:
        channels: The token width C.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.adapter = _mlp(1 + 3, channels)

    def forward(self, tubes: Tubes, units: Tensor, time: Tensor) -> Tensor:
        """Compute ``[B, S, C]`` features from the tubes and their ``[B, S]`` times.

        ``units`` is as in ``GaussianBranch.forward``.
        """
        velocity = self.velocity(tubes) * units[:3] / units[3]
        return self.adapter(torch.cat([time.log()[..., None], velocity], dim=-1))

    @staticmethod
    def velocity(tubes: Tubes) -> Tensor:
        """Estimate each tube's ``[B, S, 3]`` velocity by fitting a line to its frames' centroids.

        The velocity is zero if only one frame has neighbours.
        """
        shares = tubes.valid / tubes.counts.clamp(min=1)[..., None]
        centroids = torch.stack([(tubes.offsets[..., i] * shares).sum(dim=3) for i in range(3)], -1)
        seen, dt = (tubes.counts > 0)[..., None], tubes.offsets[:, :, :, :1, 3]
        mean_dt = (dt * seen).sum(dim=2, keepdim=True) / seen.sum(dim=2, keepdim=True).clamp(min=1)
        dt = (dt - mean_dt) * seen
        return (dt * centroids).sum(dim=2) / dt.square().sum(dim=2).clamp(min=1e-3)
