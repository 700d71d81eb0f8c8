"""GATS's embedder, reconstructed from the paper's prose."""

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
    """The point 4D convolution on timestamps, gated with a Gaussian-weighted one.

    The equations are our reconstruction: see ``docs/gats.md``.

    Args:
        channels: The width C of the tokens.
        frame_interval: Δt_ref, the seconds between the frames of a training clip.
        temporal_scaling: Use the temporal module, here and in the backbone.
        gaussian: Use the Gaussian module.
        robust_radius: The radius of the Gaussian module's tubes, in radii.
        sigmas: The scales of its distance kernel, in radii.
        epsilon: Added to its covariances' diagonal, in squared radii.
        gate: The initial a and b of the learned gate, sigmoid(a·log cond(Σ) + b).
        reweight: Estimate its μ and Σ again with the Gaussian weights, so that a tube's outliers
            count for little in the adapter and the gate too.
        normalize_time: Give it moments that do not grow with the gap between a tube's frames, and
            open its gate further where that gap is over ``frame_interval``.
        kwargs: The other arguments of :class:`Point4DEmbedder`.

    Example:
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
            raise FourdetError('frame_interval, robust_radius, sigmas and epsilon must be above 0.')
        self.frame_interval, self.robust_radius = frame_interval, robust_radius
        self.offers = {'temporal_scaling': temporal_scaling}
        columns = self.offset.in_features
        settings = sigmas, epsilon, gate, reweight, normalize_time
        self.gaussian = GaussianBranch(channels, columns, *settings) if gaussian else None
        self.temporal = TemporalBranch(channels) if temporal_scaling else None
        if temporal_scaling:
            self.log_time_scale = nn.Parameter(torch.zeros(1))

    def embed(self, clip: Clip, anchors: Tensor, mask: TokenMask | None) -> Tokens:
        if self.temporal is None:
            windows, time, scale = self.windows(clip), None, anchors.new_ones(1)
        else:
            times, scale = self._times(clip), self.log_time_scale.exp()
            windows = self.timed_windows(times)
            time = 1 + scale * times[:, :: self.temporal_stride] / self.temporal_stride
        # Tubes hold unscaled dt and the weights take the scale, so no tube needs a gradient.
        ones = scale.new_ones(3), scale.new_ones(self.point_features)
        weight = self.offset.weight * torch.cat([ones[0], scale, ones[1]])
        units = torch.cat([ones[0] / self.radius, scale, ones[1]])
        tubes = self.tubes(clip, anchors, *windows, self.radius)
        tokens = self.convolve(tubes, anchors, weight, time)
        if mask is not None:  # The branches cost far more than the convolution.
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
        """``[B, T]`` in reference intervals from the clip's earliest frame."""
        if clip.timestamps is None:
            frames = torch.arange(clip.points.shape[1], device=clip.points.device)
            return frames.float().expand(len(clip.points), -1)
        return (clip.timestamps - clip.timestamps.amin(dim=1, keepdim=True)) / self.frame_interval

    def timed_windows(self, times: Tensor) -> tuple[Tensor, Tensor]:
        """The ``[B, L, W]`` frames nearest to whole intervals from each anchor, and their dt.

        A slot off the centre looks only to its own side of the anchor frame. At the clip's end
        that side is empty, and it takes the anchor frame.
        """
        reach, frames = self.tube_shape[0] // 2, torch.arange(times.shape[1], device=times.device)
        steps = torch.arange(-reach, reach + 1, device=times.device)[:, None]
        anchor_frames = frames[:: self.temporal_stride, None]
        gaps = times[:, None] - times[:, :: self.temporal_stride, None]
        # Rounded, so that the last bits of a timestamp decide no tie.
        # Unsigned, since a clip may run from its newest frame backwards.
        misses = ((gaps[:, :, None].abs() - steps.abs()).abs() * 1000).round()
        on_side = (frames - anchor_frames).sign()[:, None] == steps.sign()
        nearest = misses.masked_fill(~on_side, torch.inf).argmin(dim=-1)
        chosen = torch.where(on_side.any(dim=-1), nearest, anchor_frames)
        return chosen, gaps.gather(2, chosen)
