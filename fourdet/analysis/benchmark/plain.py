"""The plain form of a model, which is the unoptimised baseline in ``fourdet benchmark step``.

It uses fourdet's sampling and ball query. Everything else follows the papers literally: it loops
over frames, projects every offset, and builds explicit attention matrices.
"""

import copy
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fourdet.models import ClipModel
from fourdet.models.backbones.gats import TemporalScalingAttention
from fourdet.models.backbones.mamba4d import Mamba4D
from fourdet.models.backbones.pptr import PrimitiveAttention
from fourdet.models.backbones.pst_transformer import DisplacementAttention, with_class_row
from fourdet.models.embedders.gats import GATSEmbedder
from fourdet.models.embedders.gats_branches import GaussianBranch
from fourdet.models.embedders.mamba4d import Mamba4DEmbedder
from fourdet.models.embedders.motion_pointnet import LEAKY_SLOPE, MotionStage
from fourdet.models.embedders.point4d import Point4DEmbedder
from fourdet.models.embedders.pstnet import PSTConv
from fourdet.models.layers import Attention, MomentumEncoder, Transformer
from fourdet.models.layers.anchors import gather_rows
from fourdet.models.layers.linear import Linear
from fourdet.models.layers.mamba import MambaMixer
from fourdet.models.losses.pointwise import ChamferLoss
from fourdet.ops import use_reference
from fourdet.structures import Tokens, Tubes


def _weights(q: Tensor, k: Tensor, bias: Tensor | float = 0.0) -> Tensor:
    """The ``[B, heads, S, S]`` attention matrix."""
    scores = q @ k.mT * q.shape[-1] ** -0.5
    return (scores + bias if isinstance(bias, Tensor) else scores).softmax(dim=-1)


def _only(allowed: Tensor) -> Tensor:
    return torch.where(allowed, 0.0, -torch.inf)


class _Attention(Attention):
    def attend(self, q: Tensor, k: Tensor, v: Tensor, context: Any) -> Tensor:
        return _weights(q, k, 0.0 if context is None else _only(context)) @ v


class _PrimitiveAttention(PrimitiveAttention):
    def attend(self, q: Tensor, k: Tensor, v: Tensor, context: Tokens) -> Tensor:
        assert context.group is not None
        primitive = (context.frame * context.num_groups + context.group)[:, None]
        return _weights(q, k, _only(primitive[..., None] == primitive[..., None, :])) @ v


class _DisplacementAttention(DisplacementAttention):
    def weights(self, q: Tensor, k: Tensor, context: Tokens) -> Tensor:
        return _weights(q, k)

    def attend(self, q: Tensor, k: Tensor, v: Tensor, context: Tokens) -> Tensor:
        xyz = with_class_row(context.xyz - context.xyz.mean(dim=1, keepdim=True), context)
        weights, displacements = self.weights(q, k, context), xyz[:, None] - xyz[:, :, None]
        moved = (weights[..., None] * displacements[:, None]).sum(dim=3)
        return weights @ v + self.displacement(moved)


class _TemporalScalingAttention(_DisplacementAttention, TemporalScalingAttention):
    def weights(self, q: Tensor, k: Tensor, context: Tokens) -> Tensor:
        k = self.adapted_keys(k, context)
        if self.phi is None:
            return _weights(q, k)
        gaps = (context.time[:, None] - context.time[:, :, None]).abs()
        bias = (self.beta * self.phi(gaps.log1p()[..., None])).permute(0, 3, 1, 2)
        class_rows = q.shape[2] - gaps.shape[1]
        return _weights(q, k, F.pad(bias, (class_rows, 0, class_rows, 0)))


class _Transformer(Transformer):
    def forward(self, x: Tensor, context: Any = None, skip: int = 0) -> Tensor:
        for block in self.blocks:
            x = block(x, context, 0)
        return self.norm(x)[:, skip:]


class _Embedder(Point4DEmbedder):
    @staticmethod
    def convolve(
        tubes: Tubes, anchors: Tensor, weight: Tensor, time: Tensor | None = None
    ) -> Tokens:
        frames = []
        for window in tubes.offsets.unflatten(1, anchors.shape[1:3]).unbind(1):
            # Treat each frame of the window as an image of anchors × neighbours.
            images = (ball.permute(0, 3, 1, 2).contiguous() for ball in window.unbind(2))
            maxima = [F.conv2d(x, weight[..., None, None]).max(dim=3).values for x in images]
            frames.append(torch.stack(maxima).max(dim=0).values.mT)
        return Tokens.from_grid(torch.stack(frames, dim=1), anchors, time).replace(tubes=tubes)


class _GATSEmbedder(_Embedder, GATSEmbedder):
    pass


class _GaussianBranch(GaussianBranch):
    def forward(self, tubes: Tubes, units: Tensor, radius: float) -> tuple[Tensor, Tensor, Tensor]:
        with use_reference():
            return super().forward(tubes, units, radius)


def _as_image(balls: Tensor) -> Tensor:
    """Turn ``[B, M, K, C]`` balls into an image of anchors × neighbours, ``[B, C, M, K]``."""
    return balls.permute(0, 3, 1, 2).contiguous()


def _pointwise(image: Tensor, layer: Any) -> Tensor:
    """Apply a linear layer to an image, as a 1 × 1 convolution."""
    return F.conv2d(image, layer.weight[..., None, None], layer.bias)


class _PSTConv(PSTConv):
    def sum_balls(self, features: Tensor | None, rows: Tensor, offsets: Tensor) -> Tensor:
        gathered = offsets[..., :0] if features is None else gather_rows(features, rows)
        sums = []
        for moved, own in zip(
            *(x.flatten(1, 2).unbind(1) for x in (offsets, gathered)), strict=True
        ):
            if self.feature is None:
                terms = _pointwise(_as_image(torch.cat([moved, own], dim=-1)), self.offset)
            else:
                terms = _pointwise(_as_image(moved), self.offset)
                terms = terms * _pointwise(_as_image(own), self.feature)
            sums.append(terms.sum(dim=3).mT)
        return torch.stack(sums, dim=1).unflatten(1, rows.shape[1:3])


class _MotionStage(MotionStage):
    def pool_balls(self, features: Tensor, rows: Tensor, offsets: Tensor, gates: Tensor) -> Tensor:
        x = _as_image(torch.cat([offsets, gather_rows(features, rows)], dim=-1).flatten(0, 1))
        for layer, norm in zip(self.linears, self.norms, strict=True):
            x = _pointwise(x, layer)
            x = F.leaky_relu(norm(x.flatten(2)).view_as(x), LEAKY_SLOPE)
        maxima = (_as_image(gates.flatten(0, 1)) * x).max(dim=3).values
        return maxima.mT.unflatten(0, rows.shape[:2])


class _Mamba4DEmbedder(Mamba4DEmbedder):
    def encode_balls(self, points: Tensor) -> Tensor:
        each = self.point_mlp(points.flatten(0, 1)).unflatten(0, points.shape[:2])
        both = torch.cat([each.max(dim=1, keepdim=True).values.expand_as(each), each], dim=2)
        return self.ball_mlp(both.flatten(0, 1)).unflatten(0, points.shape[:2]).max(dim=1).values


class _Mamba4D(Mamba4D):
    def mix_frames(self, tokens: Tokens) -> Tensor:
        frames, anchors = tokens.grid
        if tokens.index.shape[1] < frames * anchors:  # The paper does not mask tokens.
            return super().mix_frames(tokens)
        slots = [
            torch.cat([self.within_frames(frame) for frame in slot.chunk(frames, dim=1)], dim=1)
            for slot in tokens.features.chunk(self.slots, dim=2)
        ]
        return torch.stack(slots, dim=1)


class _MambaMixer(MambaMixer):
    def forward(self, x: Tensor, parts: tuple[Tensor, int] | None) -> Tensor:
        with use_reference():
            return super().forward(x, parts)


class _ChamferLoss(ChamferLoss):
    def forward(self, predicted: Tensor, target: Tensor) -> Tensor:
        squared = (predicted[..., None, :] - target[..., None, :, :]).square().sum(dim=-1)
        return self.weight * (squared.min(dim=-1).values.mean() + squared.min(dim=-2).values.mean())


class _MomentumEncoder(MomentumEncoder):
    @torch.no_grad()
    def update(self, online: nn.Module, momentum: float) -> None:
        for own, latest in zip(self.backbone.parameters(), online.parameters(), strict=True):
            own.copy_(momentum * own + (1 - momentum) * latest)


_PLAIN_FORMS: dict[type, type] = {
    Linear: nn.Linear,
    Attention: _Attention,
    PrimitiveAttention: _PrimitiveAttention,
    DisplacementAttention: _DisplacementAttention,
    TemporalScalingAttention: _TemporalScalingAttention,
    Transformer: _Transformer,
    Point4DEmbedder: _Embedder,
    GATSEmbedder: _GATSEmbedder,
    GaussianBranch: _GaussianBranch,
    PSTConv: _PSTConv,
    MotionStage: _MotionStage,
    Mamba4DEmbedder: _Mamba4DEmbedder,
    Mamba4D: _Mamba4D,
    MambaMixer: _MambaMixer,
    ChamferLoss: _ChamferLoss,
    MomentumEncoder: _MomentumEncoder,
}


def plain_copy(model: ClipModel) -> ClipModel:
    """Copy the model and its weights, and switch each part to its plain form if it has one."""
    plain = copy.deepcopy(model)
    for module in plain.modules():
        module.__class__ = _PLAIN_FORMS.get(type(module), type(module))
    return plain
