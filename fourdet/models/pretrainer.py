"""Masked self-supervised pre-training. The heads decide which method it is."""

from typing import Any

import torch
import torch.nn.functional as F
from mmengine.model import ModuleDict
from torch import Tensor

from fourdet.errors import FourdetError
from fourdet.registry import HEADS, MODELS, NECKS, TRANSFORMS, build_part
from fourdet.structures import Clip, ClipSample, PretextBatch

from .base import ClipModel
from .layers import MomentumEncoder


@MODELS.register_module()
class MaskedPretrainer(ClipModel):
    """Encode the visible tokens, decode at the masked places, and sum the heads' losses.

    Args:
        mask: Splits the embedder's tokens into visible and masked ones.
        neck: The decoder. Its ``channels`` is the width that the heads read.
        heads: Pretext heads by name; each is logged as ``loss_<name>``. None switches one off,
            along with the query tokens and the momentum encoder that only it needed.
    """

    traced_method = 'loss'

    def __init__(
        self, mask: dict, neck: dict, heads: dict[str, dict | None], **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.mask = build_part(TRANSFORMS, mask)
        two_levels = getattr(self.backbone, 'two_levels', False)
        sizes = {
            'two_levels': two_levels,
            'in_channels': neck.get('channels', self.channels),
            'encoder_channels': self.channels,
            'tube_shape': getattr(self.embedder, 'tube_shape', None),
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
        self.neck = build_part(
            NECKS, neck, in_channels=self.channels, queries=queries, add_coarse=add_coarse
        )
        needs_target = any(head.needs_target for head in self.heads.values())
        self.momentum_encoder = MomentumEncoder(self.backbone) if needs_target else None

    def init_weights(self) -> None:
        super().init_weights()
        self.update_momentum_encoder(0.0)

    def update_momentum_encoder(self, momentum: float) -> None:
        """Move the momentum encoder, if there is one, towards the backbone. 0 copies it."""
        if self.momentum_encoder is not None:
            self.momentum_encoder.update(self.backbone, momentum)

    def output(self, clip: Clip) -> Tensor:
        """``[B, C]`` features of the unmasked clips."""
        return self.backbone(self.embedder(clip)).pool()

    def pretext(self, clip: Clip) -> PretextBatch:
        """Mask, encode and decode."""
        tokens = self.embedder(clip)
        visible, masked = (tokens.select(indices) for indices in self.mask(tokens))
        encoded = self.backbone(visible)
        decoded = self.neck(encoded, masked.xyzt)
        target = None if self.momentum_encoder is None else self.momentum_encoder(tokens)
        return PretextBatch(encoded, decoded, masked, target)

    def loss(self, clip: Clip, samples: list[ClipSample]) -> dict[str, Tensor]:
        batch = self.pretext(clip)
        logged = {f'loss_{name}': head(batch) for name, head in self.heads.items()}
        with torch.no_grad():
            for name, head in self.heads.items():
                logged.update(head.diagnose(batch, logged[f'loss_{name}']))
            logged['feature_spread'] = _spread(batch.encoded.features.float().mean(dim=1))
        return logged

    def predict(self, clip: Clip, samples: list[ClipSample]) -> list[ClipSample]:
        for sample, feature in zip(samples, self.output(clip).float().cpu(), strict=True):
            sample.feature = feature
        return samples


def _spread(features: Tensor) -> Tensor:
    """The RMS distance of ``[B, C]`` unit features from their mean: 0 is collapse, 1 the most."""
    return F.normalize(features, dim=1).var(dim=0, correction=0).sum().sqrt()
