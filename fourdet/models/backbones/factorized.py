"""A backbone that attends within each frame first, and then across the frames."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.model import BaseModule
from torch import Tensor, nn

from fourdet.registry import BACKBONES
from fourdet.structures import Tokens

from ..layers import Attention, Transformer
from ..layers.linear import Linear
from .pptr import PrimitiveAttention

_TIME_WAVES, _TIME_KERNEL = 8, 5


class _FrameAttention(PrimitiveAttention):
    """Attention within each frame. If ``context`` is None, each batch row is already one frame."""

    def attend(self, q: Tensor, k: Tensor, v: Tensor, context: Tokens | None) -> Tensor:
        if context is None:
            return Attention.attend(self, q, k, v, None)
        return super().attend(q, k, v, context)


class _TimeConvolution(nn.Module):
    """A residual convolution over nearby frames, which detects a motion at any time in a clip."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mix = nn.Sequential(nn.LayerNorm(channels), Linear(channels, channels), nn.GELU())
        self.taps = nn.Parameter(0.2 * torch.randn(_TIME_KERNEL, channels))

    def forward(self, frames: Tensor, present: Tensor) -> Tensor:
        """Mix ``[B, L, C]`` frames. Frames outside the ``[B, L]`` mask contribute nothing."""
        reach, length = _TIME_KERNEL // 2, frames.shape[1]
        padded = F.pad(self.mix(frames) * present[..., None], (0, 0, reach, reach))
        for start in range(_TIME_KERNEL):
            frames = frames + padded[:, start : start + length] * self.taps[start]
        return frames


@BACKBONES.register_module()
class FactorizedTransformer(BaseModule):
    """A transformer with narrow blocks within each frame and wide blocks across the frames.

    The narrow blocks describe the pose in each frame. Each frame is then pooled to one token, and
    the wide blocks follow the poses over time. They are cheap, because a clip has few frames.

    The output's ``coarse`` level has one token for each frame. Its features are the input tokens,
    projected to ``out_channels``, plus the features of their frame.

    Args:
        channels: The token width C. The model passes it in.
        out_channels: The width of the blocks across frames, and of the output.
        frame_depth: The number of blocks within a frame.
        depth: The number of blocks across frames. Each starts with a convolution over five frames.
        head_channels: The width of each attention head.
        checkpointing: Use gradient checkpointing, which saves memory but takes longer.
        init_cfg: How to initialise the weights, as in MMEngine's ``BaseModule``.

    Examples:
        >>> tokens = Tokens.from_grid(torch.randn(2, 4, 8, 32), torch.rand(2, 4, 8, 3))
        >>> FactorizedTransformer(32, out_channels=64)(tokens).pool().shape
        torch.Size([2, 64])

    Paper:
        Arnab et al., 2021. ViViT: A Video Vision Transformer.
        https://arxiv.org/abs/2103.15691
    """

    two_levels = True

    def __init__(
        self,
        channels: int,
        out_channels: int,
        frame_depth: int = 1,
        depth: int = 3,
        head_channels: int = 32,
        checkpointing: bool = False,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.out_channels = out_channels

        def blocks(width: int, count: int, **more: Any) -> Transformer:
            heads = max(1, width // head_channels)
            more |= {'out_gelu': False, 'checkpointing': checkpointing}
            return Transformer(width, count, heads, head_channels, 2 * width, **more)

        self.within_frames = blocks(
            channels, frame_depth, final_norm=True, attention=_FrameAttention
        )
        self.widen = Linear(channels, out_channels)
        self.motion = nn.Sequential(
            Linear(3 * out_channels + _TIME_WAVES, out_channels), nn.LayerNorm(out_channels)
        )
        self.convolutions = nn.ModuleList(_TimeConvolution(out_channels) for _ in range(depth))
        self.over_time = nn.ModuleList(blocks(out_channels, 1) for _ in range(depth))
        self.norm = nn.LayerNorm(out_channels)

    def forward(self, tokens: Tokens) -> Tokens:
        """Encode ``[B, S, C]`` tokens to ``[B, S, out_channels]``, and add the coarse level."""
        (frames, anchors), (clips, count, _) = tokens.grid, tokens.features.shape
        # A full grid can be split into frames by reshaping, which is faster.
        is_full = count == frames * anchors
        if is_full:
            tokens = tokens.select(tokens.index.argsort(dim=1))
            by_frame = tokens.features.reshape(clips * frames, anchors, -1)
            features = self.within_frames(by_frame).view(clips, count, -1)
        else:
            one_group = tokens.replace(group=torch.zeros_like(tokens.index))
            features = self.within_frames(tokens.features, one_group)
        class_token = None if tokens.class_token is None else self.widen(tokens.class_token)
        tokens = tokens.replace(features=self.widen(features), class_token=class_token, keys=None)
        poses = self._attend_over_time(tokens.coarsen(by_group=False, is_ordered_grid=is_full))
        tokens = tokens.replace(coarse=poses, class_token=poses.class_token)
        if is_full:
            in_context = tokens.features.unflatten(1, tokens.grid) + poses.features[:, :, None]
            return tokens.replace(features=in_context.flatten(1, 2))
        return tokens.replace(features=tokens.with_coarse_added())

    def _attend_over_time(self, poses: Tokens) -> Tokens:
        """Run the wide blocks on tokens that were pooled to one for each frame."""
        present = poses.present
        assert present is not None
        poses = poses.replace(features=self.motion(_motion_features(poses.features, present)))
        for convolution, block in zip(self.convolutions, self.over_time, strict=True):
            poses = poses.replace(features=convolution(poses.features, present))
            poses = poses.with_sequence(block(poses.sequence, poses.attention_mask))
        return poses.with_sequence(self.norm(poses.sequence))


def _motion_features(frames: Tensor, present: Tensor) -> Tensor:
    """Extend ``[B, L, C]`` frame features with features that describe motion.

    Each frame gains its difference from the clip's mean, its difference from the previous frame,
    and a cosine encoding of its position in the clip.
    """
    mean = frames.sum(dim=1, keepdim=True) / present.sum(dim=1)[:, None, None]
    change = frames - torch.cat([frames[:, :1], frames[:, :-1]], dim=1)
    progress = (torch.arange(frames.shape[1], device=frames.device) + 0.5) / frames.shape[1]
    waves = torch.cos(
        math.pi * progress[:, None] * torch.arange(1, 1 + _TIME_WAVES, device=frames.device)
    )
    waves = waves.to(frames).expand(len(frames), -1, -1)
    return torch.cat([frames, frames - mean.to(frames), change, waves], dim=-1)
