"""Masked self-supervised pre-training. The choice of heads determines the method."""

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
    """A model for masked pre-training, such as Uni4D or MaST-Pre.

    It hides some of the tokens, encodes the visible ones, and decodes at the masked positions. Each
    head then computes one loss. Outside training, the model gives ``[B, C]`` pooled features.

    Args:
        mask: The config of the mask. With None, the encoder sees all tokens, and no head may use a
            decoder query.
        neck: The config of the decoder. With None, the heads read the encoder's output, and no head
            may use a decoder query.
        heads: The configs of the heads by name. Each loss is logged as ``loss_<name>``. Set a head
            to None to turn it off; a query or EMA teacher that no other head needs is then not
            built.
        place_noise: The standard deviation of Gaussian noise that is added to the masked positions
            before the decoder sees them. An anchor is a point on the subject, so exact positions
            leak the shape that the decoder has to predict.
        decoded_share: Decode only this fraction of the masked tokens, chosen at random, to save
            time.
        **kwargs: ``embedder``, ``backbone`` and the other arguments of ``ClipModel``.

    Examples:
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
                'model.place_noise must be at least 0, and model.decoded_share must be above 0 '
                f'and at most 1, got {place_noise} and {decoded_share}.'
            )
        if mask and not self.embedder.local_tokens:
            raise FourdetError(
                f'The tokens of {type(self.embedder).__name__} cannot be masked for pre-training. '
                'Its layers have already mixed large parts of the clip into every token, so the '
                'visible tokens would reveal the hidden ones. Train this model with labels, or '
                'choose another model.embedder, such as Point4DEmbedder.'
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
        # Dumping a config sorts its keys. Sort the heads here too, so that the order of the
        # parameters is the same either way.
        self.heads = ModuleDict(
            {name: build_part(HEADS, cfg, **sizes) for name, cfg in sorted(heads.items()) if cfg}
        )
        if not self.heads:
            raise FourdetError(
                'model.heads has no head that is switched on, so there is nothing to train.'
            )
        queries = sorted({head.query for head in self.heads.values() if head.query})
        # If no head reads the coarse level, give it to the decoder so that it still gets a
        # gradient.
        add_coarse = two_levels and not any(head.reads_coarse for head in self.heads.values())
        for key, part in {'mask': mask, 'neck': neck}.items():
            if queries and not part:
                raise FourdetError(
                    f'model.{key} is None, but the heads need it for the decoder queries '
                    f'{queries}. Set it, or turn those heads off.'
                )
        offered = {'in_channels': self.channels, 'queries': queries, 'add_coarse': add_coarse}
        self.neck = build_part(NECKS, neck, **offered) if neck else None
        needs_target = any(head.needs_target for head in self.heads.values())
        self.momentum_encoder = MomentumEncoder(self.backbone) if needs_target else None

    def init_weights(self) -> None:
        """Initialise the weights, and copy the backbone's to the EMA teacher."""
        super().init_weights()
        self.update_momentum_encoder(0.0)

    def update_momentum_encoder(self, momentum: float) -> None:
        """Move the EMA teacher, if any, towards the backbone. A momentum of 0 makes it a copy."""
        if self.momentum_encoder is not None:
            self.momentum_encoder.update(self.backbone, momentum)

    def output(self, clip: Clip) -> Tensor:
        """Return ``[B, C]`` max-pooled features of the clips, without masking."""
        return pooled_features(self, clip)

    @property
    def uses_labels(self) -> bool:
        """Whether any head learns from the clips' classes."""
        return any(head.needs_labels for head in self.heads.values())

    def pretext(self, clip: Clip) -> PretextBatch:
        """Mask, encode and decode the clips, and return the input for the heads."""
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
        """Choose which ``[B, masked]`` hidden tokens to decode, and add the position noise."""
        if self.decoded_share < 1:
            count = math.ceil(self.decoded_share * hidden.shape[1])
            drawn = torch.rand(hidden.shape, device=hidden.device).topk(count).indices
            hidden = hidden.gather(1, drawn)
        masked = tokens.select(hidden)
        if self.place_noise:
            masked = masked.moved(self.place_noise * torch.randn_like(masked.xyz))
        return masked

    def loss(self, clip: Clip, samples: list[ClipSample]) -> dict[str, Tensor]:
        """Compute each head's loss and diagnostics, and ``feature_spread`` to detect collapse."""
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
        """Set each sample's ``feature`` to the clip's ``[C]`` pooled features."""
        features = self._finite_output(clip, samples).cpu()
        for sample, feature in zip(samples, features, strict=True):
            sample.feature = feature
        return samples


def _hide_nothing(tokens: Tokens) -> tuple[Tensor, Tensor]:
    """Act as a mask that leaves every token visible."""
    return tokens.index, tokens.index[:, :0]


def _label_tensor(samples: list[ClipSample], field: str, clip: Clip) -> Tensor:
    """Collect a field of the samples into a ``[B]`` tensor on the clip's device, -1 if missing."""
    values = torch.tensor([sample.get(field, IGNORE_LABEL) for sample in samples])
    return values.to(clip.points.device, non_blocking=True)


def _feature_spread(features: Tensor) -> Tensor:
    """Return the RMS distance of normalised ``[B, C]`` features from their mean.

    It ranges from 0, when all clips have collapsed to the same features, to at most 1.
    """
    return F.normalize(features, dim=1).var(dim=0, correction=0).sum().sqrt()
