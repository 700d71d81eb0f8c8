"""Losses that pick the right target among several, by cosine over a temperature."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fourdet.registry import LOSSES


class ContrastiveLoss(nn.Module):
    """The settings and the scores that contrastive losses share."""

    def __init__(self, temperature: float = 0.1, weight: float = 1.0) -> None:
        super().__init__()
        self.temperature, self.weight = temperature, weight

    def scores(self, queries: Tensor, keys: Tensor) -> Tensor:
        """``[..., Q, K]`` from ``[..., Q, C]`` and ``[..., K, C]``."""
        # Cosines lie close together, and bf16 would round their differences away.
        with torch.autocast(queries.device.type, enabled=False):
            queries, keys = F.normalize(queries.float(), dim=-1), F.normalize(keys.float(), dim=-1)
            return queries @ keys.mT / self.temperature


@LOSSES.register_module()
class FrameContrastLoss(ContrastiveLoss):
    """Prediction i must pick target i among the targets of its own clip."""

    def forward(self, predicted: Tensor, target: Tensor, valid: Tensor) -> Tensor:
        """The mean over the ``[B, L, C]`` predictions that the ``[B, L]`` mask marks valid."""
        losses = -self.scores(predicted, target).log_softmax(dim=-1).diagonal(dim1=1, dim2=2)
        return self.weight * (losses * valid).sum() / valid.sum().clamp(min=1)


@LOSSES.register_module()
class InfoNCELoss(ContrastiveLoss):
    """Each ``[B, C]`` query must pick its own key against the ``[Q, C]`` negatives."""

    def forward(self, queries: Tensor, keys: Tensor, negatives: Tensor) -> Tensor:
        positive = self.scores(queries[:, None], keys[:, None])[:, 0]
        scores = torch.cat([positive, self.scores(queries, negatives)], dim=1)
        return -self.weight * scores.log_softmax(dim=1)[:, 0].mean()
