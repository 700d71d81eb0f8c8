"""Masked self-supervised pre-training. The heads decide which method it is."""

import dataclasses
import math
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.model import ModuleDict
from torch import Tensor

from fourdet.errors import FourdetError
from fourdet.registry import HEADS, MODELS, NECKS, TRANSFORMS, build_part
from fourdet.structures import IGNORE_LABEL, Clip, ClipSample, Decoded, PretextBatch, Tokens

from .base import ClipModel, pooled_features
from .embedders.base import anchor_stride
from .layers import MomentumEncoder


@MODELS.register_module()
class MaskedPretrainer(ClipModel):
    """Encode the visible tokens, decode at the masked places, and sum the heads' losses.

    Args:
        mask: Splits the embedder's tokens into visible and masked ones. With None, the
            encoder sees them all, and no head may ask for a query.
        neck: The decoder. Its ``channels`` is the width that the heads read. Without one, they read
            the encoder, and none may ask for a query.
        heads: Pretext heads by name; each is logged as ``loss_<name>``. None switches one off,
            along with the mask token and the EMA teacher if only it needed them.
        place_noise: The standard deviation of Gaussian noise on the masked positions that the
            decoder gets. An exact anchor is a point of the subject, and so leaks its shape.
        decoded_share: Decode only this share of the masked tokens, drawn at random, to save time.
        kwargs: ``embedder``, ``backbone`` and the other arguments of :class:`ClipModel`.

    Example:
        >>> model = MODELS.build(load_config('uni4d/p4t-tiny_msr_pretrain').model)
        >>> losses = model(torch.randn(2, 24, 256, 3), mode='loss')
        >>> [name for name in losses if 'loss' in name]
        ['loss_clip', 'loss_geometry', 'loss_latent', 'loss_motion']

    Paper:
        Zuo et al., 2025. Uni4D: A Unified Self-Supervised Learning Framework for Point Cloud
        Videos.
        https://arxiv.org/abs/2504.04837
        Shen et al., 2023. Masked Spatio-Temporal Structure Prediction for Self-supervised Learning
        on Point Cloud Videos.
        https://arxiv.org/abs/2308.09245
    """

    traced_method = 'loss'

    def __init__(
        self,
        mask: dict | None,
        neck: dict | None,
        heads: dict[str, dict | None],
        *,
        place_noise: float = 0.0,
        decoded_share: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if not (place_noise >= 0 and 0 < decoded_share <= 1):
            raise FourdetError(
                'model.place_noise must be at least 0, and model.decoded_share above 0 and up to '
                f'1, got {place_noise} and {decoded_share}.'
            )
        self.place_noise, self.decoded_share = place_noise, decoded_share
        self.mask = build_part(TRANSFORMS, mask) if mask else _hide_nothing
        two_levels = getattr(self.backbone, 'two_levels', False)
        sizes = {
            'two_levels': two_levels,
            'in_channels': (neck or {}).get('channels', self.channels),
            'encoder_channels': self.channels,
            'tube_shape': self.embedder.tube_shape,
        }
        # Sorted, as a dumped config is, so that both give the same order of parameters.
        self.heads = ModuleDict(
            {name: build_part(HEADS, cfg, **sizes) for name, cfg in sorted(heads.items()) if cfg}
        )
        if not self.heads:
            raise FourdetError('Every head in model.heads is switched off: nothing would train.')
        queries = sorted({head.query for head in self.heads.values() if head.query})
        # A coarse level that no head reads would not train, so the decoder reads it instead.
        add_coarse = two_levels and not any(head.reads_coarse for head in self.heads.values())
        for key, part in {'mask': mask, 'neck': neck}.items():
            if queries and not part:
                raise FourdetError(f'model.{key} is None, and the heads need it for {queries}.')
        offered = {'in_channels': self.channels, 'queries': queries, 'add_coarse': add_coarse}
        self.neck = build_part(NECKS, neck, **offered) if neck else None
        needs_target = any(head.needs_target for head in self.heads.values())
        self.momentum_encoder = MomentumEncoder(self.backbone) if needs_target else None

    def init_weights(self) -> None:
        super().init_weights()
        self.update_momentum_encoder(0.0)

    def update_momentum_encoder(self, momentum: float) -> None:
        """One EMA step of the teacher, if there is one, towards the backbone. 0 copies it."""
        if self.momentum_encoder is not None:
            self.momentum_encoder.update(self.backbone, momentum)

    def output(self, clip: Clip) -> Tensor:
        """``[B, C]`` features of the unmasked clips."""
        return pooled_features(self, clip)

    @property
    def uses_labels(self) -> bool:
        """Whether any head learns from the clips' classes."""
        return any(head.needs_labels for head in self.heads.values())

    def pretext(self, clip: Clip) -> PretextBatch:
        """Mask, encode and decode."""
        tokens = self.embedder(clip)
        visible, hidden = self.mask(tokens)
        masked = self._tokens_to_decode(tokens, hidden)
        encoded = self.backbone(tokens.select(visible) if hidden.shape[1] else tokens)
        decoded = Decoded(encoded, {}) if self.neck is None else self.neck(encoded, masked.xyzt)
        target = None
        if self.momentum_encoder is not None:
            target = self.momentum_encoder(tokens).aligned_with(tokens)
        needs_views = any(head.needs_views for head in self.heads.values())
        others = clip.other_views if needs_views else ()
        views = tuple(self.backbone(self._embed_visible(view, self.mask)) for view in others)
        stride = anchor_stride(self.embedder, clip.points.shape[1], tokens.grid[0])
        return PretextBatch(encoded, decoded, masked, target, clip, views, temporal_stride=stride)

    def _tokens_to_decode(self, tokens: Tokens, hidden: Tensor) -> Tokens:
        """Those of the ``[B, masked]`` tokens that the decoder is asked about, at their places."""
        if self.decoded_share < 1:
            count = math.ceil(self.decoded_share * hidden.shape[1])
            drawn = torch.rand(hidden.shape, device=hidden.device).topk(count).indices
            hidden = hidden.gather(1, drawn)
        masked = tokens.select(hidden)
        if self.place_noise:
            masked = masked.moved(self.place_noise * torch.randn_like(masked.xyz))
        return masked

    def loss(self, clip: Clip, samples: list[ClipSample]) -> dict[str, Tensor]:
        batch = dataclasses.replace(self.pretext(clip), samples=samples)
        if self.uses_labels:
            batch = dataclasses.replace(batch, labels=_label_tensor(samples, 'gt_label', clip))
        if any('cluster' in sample for sample in samples):
            batch = dataclasses.replace(batch, clusters=_label_tensor(samples, 'cluster', clip))
        logged = {f'loss_{name}': head(batch) for name, head in self.heads.items()}
        with torch.no_grad():
            for name, head in self.heads.items():
                logged.update(head.diagnose(batch, logged[f'loss_{name}']))
            logged['feature_spread'] = _feature_spread(batch.encoded.features.float().mean(dim=1))
        return logged

    def predict(self, clip: Clip, samples: list[ClipSample]) -> list[ClipSample]:
        features = self._finite_output(clip, samples).cpu()
        for sample, feature in zip(samples, features, strict=True):
            sample.feature = feature
        return samples


def _hide_nothing(tokens: Tokens) -> tuple[Tensor, Tensor]:
    """What a mask returns, with every token visible."""
    return tokens.index, tokens.index[:, :0]


def _label_tensor(samples: list[ClipSample], field: str, clip: Clip) -> Tensor:
    """The samples' ``[B]`` values of a field, -1 where it is absent, on the clip's device."""
    values = torch.tensor([sample.get(field, IGNORE_LABEL) for sample in samples])
    return values.to(clip.points.device, non_blocking=True)


def _feature_spread(features: Tensor) -> Tensor:
    """The RMS distance of ``[B, C]`` unit features from their mean: 0 is collapse, 1 the most."""
    return F.normalize(features, dim=1).var(dim=0, correction=0).sum().sqrt()
