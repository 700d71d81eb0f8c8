"""The GATS embedder. Its equations are our reconstruction from the paper's text."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from fourdet.errors import FourdetError
from fourdet.registry import EMBEDDERS
from fourdet.structures import Clip, Tokens

from .base import TokenMask
from .gats_branches import GaussianBranch, TemporalBranch
from .point4d import Point4DEmbedder


@EMBEDDERS.register_module()
class GATSEmbedder(Point4DEmbedder):
    """A point 4D convolution that is robust to changes of frame rate and to noisy points.

    It adds two modules to ``Point4DEmbedder``. The temporal module uses real timestamps instead of
    frame numbers, and encodes each tube's velocity. The Gaussian module fits a Gaussian to a wider
    tube and gives unlikely points less weight. A learned gate blends its output with that of the
    standard convolution.

    GATS has no public code, so the equations are our reconstruction from the paper's text.

    Args:
        channels: The token width C.
        frame_interval: The time between the frames of a training clip, in seconds (Δt_ref in the
            paper).
        temporal_scaling: Use the temporal module, both here and in the backbone.
        gaussian: Use the Gaussian module.
        robust_radius: The radius of the Gaussian module's tubes, as a multiple of ``radius``.
        sigmas: The widths of the Gaussian module's distance kernels, as multiples of ``radius``.
        epsilon: Added to the diagonal of each tube's covariance Σ, in units of ``radius`` squared.
        gate: The initial a and b of the learned gate, sigmoid(a·log cond(Σ) + b).
        reweight: Estimate each tube's mean and covariance a second time using the Gaussian weights,
            so that outliers also have little effect on the gate and the shape features.
        normalize_time: Normalise the Gaussian module's moments by the time between a tube's frames,
            and rely more on that module where this time exceeds ``frame_interval``.
        **kwargs: The other arguments of ``Point4DEmbedder``, such as ``radius``.

    Examples:
        >>> embedder = GATSEmbedder(channels=32, frame_interval=1 / 15, radius=0.3)

    Paper:
        Tian and Wang, 2026. GATS: Gaussian Aware Temporal Scaling Transformer for Invariant 4D
        Spatio-Temporal Point Cloud Representation.
        https://arxiv.org/abs/2603.16154
    """

    frame_interval: float

    def __init__(
        self,
        channels: int,
        frame_interval: float,
        temporal_scaling: bool = True,
        gaussian: bool = True,
        robust_radius: float = 2.0,
        sigmas: Sequence[float] = (0.5, 1.0, 3.0),
        epsilon: float = 0.2,
        gate: Sequence[float] = (0.5, -1.0),
        *,
        reweight: bool = True,
        normalize_time: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(channels, **kwargs)
        if not all(value > 0 for value in (frame_interval, robust_radius, epsilon, *sigmas)):
            raise FourdetError(
                "GATSEmbedder's frame_interval, robust_radius, sigmas and epsilon must be above "
                f'0, got {frame_interval}, {robust_radius}, {sigmas} and {epsilon}.'
            )
        self.frame_interval, self.robust_radius = frame_interval, robust_radius
        self.offers = {'temporal_scaling': temporal_scaling}
        columns = self.offset.in_features
        settings = sigmas, epsilon, gate, reweight, normalize_time
        self.gaussian = GaussianBranch(channels, columns, *settings) if gaussian else None
        self.temporal = TemporalBranch(channels) if temporal_scaling else None
        if temporal_scaling:
            self.log_time_scale = nn.Parameter(torch.zeros(1))

    def embed(self, clip: Clip, anchors: Tensor, mask: TokenMask | None) -> Tokens:
        """Make the tokens of ``[B, L, M, 3]`` anchors, without the position embedding."""
        if self.temporal is None:
            windows, time, scale = self.windows(clip), None, anchors.new_ones(1)
        else:
            times, scale = self._times(clip), self.log_time_scale.exp()
            windows = self.timed_windows(times)
            time = 1 + scale * times[:, :: self.temporal_stride] / self.temporal_stride
        # Apply the learned time scale to the weights rather than to the tubes' dt, so that the
        # tubes need no gradient.
        ones = scale.new_ones(3), scale.new_ones(self.point_features)
        weight = self.offset.weight * torch.cat([ones[0], scale, ones[1]])
        units = torch.cat([ones[0] / self.radius, scale, ones[1]])
        tubes = self.tubes(clip, anchors, *windows, self.radius)
        tokens = self.convolve(tubes, anchors, weight, time)
        # Mask now, because the two modules cost far more than the convolution.
        if mask is not None:
            tokens = tokens.select(mask(tokens)[0])
            tubes = tubes.select(tokens.index)

        if self.gaussian is None:
            if self.temporal is None:
                return tokens
            motion = self.temporal(tubes, units, tokens.time)
            return tokens.replace(features=tokens.features + motion, keys=motion)
        wide = tubes
        if self.robust_radius != 1:
            wide = self.tubes(clip, anchors, *windows, self.robust_radius * self.radius)
            wide = wide if mask is None else wide.select(tokens.index)
        robust, shape, gate = self.gaussian(wide, units, self.radius)
        motion = 0 if self.temporal is None else self.temporal(tubes, units, tokens.time)
        features = (1 - gate) * (tokens.features + motion) + gate * (robust + shape)
        return tokens.replace(features=features, keys=shape + motion)

    def _times(self, clip: Clip) -> Tensor:
        """Return the ``[B, T]`` times since the earliest frame, in units of ``frame_interval``."""
        if clip.timestamps is None:
            frames = torch.arange(clip.points.shape[1], device=clip.points.device)
            return frames.float().expand(len(clip.points), -1)
        return (clip.timestamps - clip.timestamps.amin(dim=1, keepdim=True)) / self.frame_interval

    def timed_windows(self, times: Tensor) -> tuple[Tensor, Tensor]:
        """Choose the frames of each tube by their time rather than by their index.

        The slot k steps from the centre takes the frame whose distance in time from the anchor
        frame is closest to k intervals. It considers only frames on its own side of the anchor
        frame. If there are none, as at the end of a clip, it takes the anchor frame.

        Args:
            times: ``[B, T]`` times of the frames, in units of ``frame_interval``.

        Returns:
            frames: ``[B, L, W]`` frame indices.
            dt: ``[B, L, W]`` time of each of those frames relative to its anchor frame.
        """
        reach, frames = self.tube_shape[0] // 2, torch.arange(times.shape[1], device=times.device)
        steps = torch.arange(-reach, reach + 1, device=times.device)[:, None]
        anchor_frames = frames[:: self.temporal_stride, None]
        gaps = times[:, None] - times[:, :: self.temporal_stride, None]
        # Round, so that noise in the last bits of a timestamp cannot decide a tie. Use absolute
        # values, because a clip may run backwards from its newest frame.
        misses = ((gaps[:, :, None].abs() - steps.abs()).abs() * 1000).round()
        on_side = (frames - anchor_frames).sign()[:, None] == steps.sign()
        nearest = misses.masked_fill(~on_side, torch.inf).argmin(dim=-1)
        chosen = torch.where(on_side.any(dim=-1), nearest, anchor_frames)
        return chosen, gaps.gather(2, chosen)
