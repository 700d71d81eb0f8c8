"""Losses that are based on the cosine similarities between many features."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fourdet.registry import LOSSES


class ContrastiveLoss(nn.Module):
    """The base class of contrastive losses.

    Args:
        temperature: The cosine similarities are divided by this before the softmax.
        weight: The factor by which the loss is multiplied.
    """

    def __init__(self, temperature: float = 0.1, weight: float = 1.0) -> None:
        super().__init__()
        self.temperature, self.weight = temperature, weight

    def scores(self, queries: Tensor, keys: Tensor) -> Tensor:
        """Return the ``[..., Q, K]`` logits of ``[..., Q, C]`` queries and ``[..., K, C]`` keys."""
        # The cosines are close together, and bf16 would round their differences away.
        with torch.autocast(queries.device.type, enabled=False):
            queries, keys = F.normalize(queries.float(), dim=-1), F.normalize(keys.float(), dim=-1)
            return queries @ keys.mT / self.temperature


@LOSSES.register_module()
class FrameContrastLoss(ContrastiveLoss):
    """InfoNCE between the frames of a clip.

    The positive for prediction i is target i, and the same clip's other targets are its negatives.

    Args:
        temperature (float): The cosine similarities are divided by this before the softmax.
        weight (float): The factor by which the loss is multiplied.

    Examples:
        >>> frames, valid = torch.randn(2, 4, 32), torch.ones(2, 4, dtype=torch.bool)
        >>> loss = FrameContrastLoss(temperature=0.1)(frames, frames, valid)

    Paper:
        Zuo et al., 2025. Uni4D: A Unified Self-Supervised Learning Framework for Point Cloud
        Videos.
        https://arxiv.org/abs/2504.04837
    """

    def forward(self, predicted: Tensor, target: Tensor, valid: Tensor) -> Tensor:
        """Return the mean loss over the valid predictions.

        Args:
            predicted: ``[B, L, C]`` predicted features.
            target: ``[B, L, C]`` target features.
            valid: A ``[B, L]`` mask of the predictions that count.
        """
        losses = -self.scores(predicted, target).log_softmax(dim=-1).diagonal(dim1=1, dim2=2)
        return self.weight * (losses * valid).sum() / valid.sum().clamp(min=1)


@LOSSES.register_module()
class InfoNCELoss(ContrastiveLoss):
    """InfoNCE with shared negatives: each query must be closer to its own key than to them.

    Args:
        temperature (float): The cosine similarities are divided by this before the softmax.
        weight (float): The factor by which the loss is multiplied.

    Examples:
        >>> queries, keys, negatives = torch.randn(2, 32), torch.randn(2, 32), torch.randn(64, 32)
        >>> loss = InfoNCELoss(temperature=0.1)(queries, keys, negatives)

    Paper:
        van den Oord, Li and Vinyals, 2018. Representation Learning with Contrastive Predictive
        Coding.
        https://arxiv.org/abs/1807.03748
    """

    def forward(self, queries: Tensor, keys: Tensor, negatives: Tensor) -> Tensor:
        """Return the mean loss of ``[B, C]`` queries and keys against ``[Q, C]`` negatives."""
        positive = self.scores(queries[:, None], keys[:, None])[:, 0]
        scores = torch.cat([positive, self.scores(queries, negatives)], dim=1)
        return -self.weight * scores.log_softmax(dim=1)[:, 0].mean()


@LOSSES.register_module()
class AgreementLoss(ContrastiveLoss):
    """The supervised contrastive loss, in which a feature may have any number of positives.

    Args:
        temperature (float): The cosine similarities are divided by this before the softmax.
        weight (float): The factor by which the loss is multiplied.

    Examples:
        >>> video = torch.tensor([0, 1, 0, 1])
        >>> loss = AgreementLoss(temperature=0.2)(torch.randn(4, 32), video[:, None] == video)

    Paper:
        Khosla et al., 2020. Supervised Contrastive Learning.
        https://arxiv.org/abs/2004.11362
    """

    def forward(self, features: Tensor, alike: Tensor) -> Tensor:
        """Return the mean loss over the features.

        Args:
            features: ``[n, C]`` features.
            alike: An ``[n, n]`` mask of the positive pairs. Its diagonal is ignored.
        """
        itself = torch.eye(len(features), dtype=torch.bool, device=features.device)
        scores = self.scores(features, features).masked_fill(itself, -torch.inf)
        positive = alike & ~itself
        losses = -scores.log_softmax(dim=1).masked_fill(~positive, 0).sum(dim=1)
        return self.weight * (losses / positive.sum(dim=1).clamp(min=1)).mean()


def mean_cosine(features: Tensor) -> Tensor:
    """Return the mean cosine between different tokens of the same clip, for ``[B, S, C]``."""
    count = features.shape[1]
    all_pairs = F.normalize(features.float(), dim=-1).sum(dim=1).square().sum(dim=-1).mean()
    return (all_pairs - count) / max(count * (count - 1), 1)


@LOSSES.register_module()
class TokenCosineLoss(nn.Module):
    """The square of the mean cosine similarity between the tokens of a clip.

    Args:
        weight: The factor by which the loss is multiplied.

    Examples:
        >>> TokenCosineLoss()(torch.ones(2, 8, 4))
        tensor(1.)
    """

    def __init__(self, weight: float = 1.0) -> None:
        super().__init__()
        self.weight = weight

    def forward(self, features: Tensor) -> Tensor:
        """Return the loss for ``[B, S, C]`` features."""
        return self.weight * mean_cosine(features).square()
