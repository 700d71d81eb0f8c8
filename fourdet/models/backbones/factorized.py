"""Attention within each frame, and then over the frames."""

import math
from typing import Any

import torch
from mmengine.model import BaseModule
from torch import Tensor, nn

from fourdet.registry import BACKBONES
from fourdet.structures import Tokens

from ..layers import Attention, Transformer
from ..layers.linear import Linear
from .pptr import PrimitiveAttention

_TIME_WAVES = 8


class _FrameAttention(PrimitiveAttention):
    """Attention within each frame. Without a context, each row of the batch is one frame."""

    def attend(self, q: Tensor, k: Tensor, v: Tensor, context: Tokens | None) -> Tensor:
        if context is None:
            return Attention.attend(self, q, k, v, None)
        return super().attend(q, k, v, context)


@BACKBONES.register_module()
class FactorizedTransformer(BaseModule):
    """Narrow blocks find each frame's pose, and wide blocks follow the poses through time.

    A clip has many tokens and few frames, so the wide blocks cost little. The result is the widened
    tokens, with the frames as their ``coarse`` level.

    Args:
        channels: The width C of the embedder's tokens. The model passes it in.
        out_channels: The width of the blocks over time, and of the output.
        frame_depth, depth: The numbers of blocks within a frame, and over time.
        head_channels: The width of each attention head.
        init_cfg: As in MMEngine's ``BaseModule``.
        transformer: Further arguments of :class:`~fourdet.models.layers.Transformer`.

    Example:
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
        drop_path_rate: float = 0.0,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.out_channels = out_channels

        def blocks(width: int, count: int, **more: Any) -> Transformer:
            heads = max(1, width // head_channels)
            return Transformer(
                width,
                count,
                heads,
                head_channels,
                2 * width,
                out_gelu=False,
                final_norm=True,
                **more,
            )

        self.within_frames = blocks(channels, frame_depth, attention=_FrameAttention)
        self.widen = Linear(channels, out_channels)
        self.motion = nn.Sequential(
            Linear(3 * out_channels + _TIME_WAVES, out_channels), nn.LayerNorm(out_channels)
        )
        self.over_time = blocks(out_channels, depth, drop_path_rate=drop_path_rate)

    def forward(self, tokens: Tokens) -> Tokens:
        (frames, anchors), (clips, count, _) = tokens.grid, tokens.features.shape
        is_full = count == frames * anchors  # Then plain reshaping finds the frames, faster.
        if is_full:
            by_frame = tokens.features.reshape(clips * frames, anchors, -1)
            features = self.within_frames(by_frame).view(clips, count, -1)
        else:
            one_group = tokens.replace(group=torch.zeros_like(tokens.index))
            features = self.within_frames(tokens.features, one_group)
        class_token = None if tokens.class_token is None else self.widen(tokens.class_token)
        tokens = tokens.replace(features=self.widen(features), class_token=class_token, keys=None)
        poses = _frame_maxima(tokens) if is_full else tokens.coarsen(by_group=False)
        assert poses.present is not None
        poses = poses.replace(features=self.motion(_with_changes(poses.features, poses.present)))
        attended = nn.functional.pad(poses.present, (int(class_token is not None), 0), value=True)
        poses = poses.with_sequence(self.over_time(poses.sequence, attended[:, None, None]))
        return tokens.replace(coarse=poses, class_token=poses.class_token)


def _frame_maxima(tokens: Tokens) -> Tokens:
    """``tokens.coarsen(by_group=False)`` of a full grid that is in order."""
    features = tokens.features.unflatten(1, tokens.grid).max(dim=2, keepdim=True).values
    xyzt = tokens.xyzt.unflatten(1, tokens.grid).mean(dim=2, keepdim=True)
    frames = Tokens.from_grid(features, xyzt[..., :3], xyzt[..., 0, 3])
    present = torch.ones_like(frames.index, dtype=torch.bool)
    return frames.replace(present=present, class_token=tokens.class_token)


def _with_changes(frames: Tensor, present: Tensor) -> Tensor:
    """``[B, L, C]`` frames, beside their differences from the mean and the last, and their time."""
    mean = frames.sum(dim=1, keepdim=True) / present.sum(dim=1)[:, None, None]
    change = frames - torch.cat([frames[:, :1], frames[:, :-1]], dim=1)
    progress = (torch.arange(frames.shape[1], device=frames.device) + 0.5) / frames.shape[1]
    waves = torch.cos(math.pi * progress[:, None] * (1 + torch.arange(_TIME_WAVES).to(progress)))
    waves = waves.to(frames).expand(len(frames), -1, -1)
    return torch.cat([frames, frames - mean.to(frames), change, waves], dim=-1)
