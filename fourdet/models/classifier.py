"""Action recognition: one label a clip."""

from typing import Any

import torch
from torch import Tensor, nn

from fourdet.errors import FourdetError
from fourdet.registry import HEADS, MODELS, NECKS, TRANSFORMS, build_part
from fourdet.structures import Clip, ClipSample, Tokens

from .base import ClipModel


@MODELS.register_module()
class Classifier(ClipModel):
    """Embedder, backbone, an optional neck from tokens to tokens, and a head.

    Args:
        freeze_encoder: Keep the embedder and the backbone as loaded, for a linear probe.
        mask: Drops tokens in training, which regularises and saves time.
    """

    def __init__(
        self,
        head: dict,
        neck: dict | None = None,
        freeze_encoder: bool = False,
        mask: dict | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.mask = build_part(TRANSFORMS, mask) if mask else None
        self.neck = build_part(NECKS, neck, in_channels=self.channels) if neck else nn.Identity()
        width = getattr(self.neck, 'channels', self.channels)
        self.head = build_part(HEADS, head, in_channels=width)
        self._frozen = (self.embedder, self.backbone) if freeze_encoder else ()
        for part in self._frozen:
            part.requires_grad_(False)

    def train(self, mode: bool = True) -> 'Classifier':
        super().train(mode)
        for part in self._frozen:
            part.eval()
        return self

    def output(self, clip: Clip) -> Tensor:
        """``[B, classes]`` logits."""
        return self.head(self.neck(self.backbone(self.head.prepare(self._embed(clip)))))

    def _embed(self, clip: Clip) -> Tokens:
        if self.mask is None or not self.training:
            return self.embedder(clip)
        if getattr(self.embedder, 'takes_mask', False):  # It then skips work on dropped tokens.
            return self.embedder(clip, self.mask)
        tokens = self.embedder(clip)
        return tokens.select(self.mask(tokens)[0])

    def loss(self, clip: Clip, samples: list[ClipSample]) -> dict[str, Tensor]:
        logits = self.output(clip)
        labels = [sample.get('gt_label') for sample in samples]
        for sample, label in zip(samples, labels, strict=True):
            if label is None or not 0 <= label < logits.shape[1]:
                raise FourdetError(
                    f'Video {sample.get("video")} has the label {label}, and '
                    f'model.head.num_classes={logits.shape[1]} allows 0 to {logits.shape[1] - 1}.'
                )
        targets = torch.tensor(labels, device=logits.device)
        return {
            'loss_class': self.head.loss(logits.float(), targets),
            'clip_accuracy': 100 * (logits.argmax(dim=1) == targets).float().mean(),
        }

    def predict(self, clip: Clip, samples: list[ClipSample]) -> list[ClipSample]:
        scores = self.output(clip).float().softmax(dim=1).cpu()
        for sample, score in zip(samples, scores, strict=True):
            sample.set_data({'pred_score': score, 'pred_label': int(score.argmax())})
        return samples
