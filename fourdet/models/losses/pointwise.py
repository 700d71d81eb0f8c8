"""Losses that compare each prediction with its own target."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fourdet.errors import FourdetError
from fourdet.ops import chamfer_distance
from fourdet.registry import LOSSES
from fourdet.structures import IGNORE_LABEL


@LOSSES.register_module()
class CrossEntropyLoss(nn.Module):
    """Cross-entropy that ignores the label -1, with an optional soft IoU term.

    Args:
        label_smoothing: The fraction of each target's probability that is spread over all classes.
        weight: The factor by which the loss is multiplied.
        class_weights: A weight for each true class. As in the published code, and unlike in
            PyTorch, the sum is divided by the number of labels rather than by their total weight.
        jaccard_weight: The weight of an extra term, 1 minus the mean soft IoU of the classes in the
            batch. That term treats rare and common classes equally, including their false
            positives.

    Examples:
        >>> CrossEntropyLoss()(torch.zeros(2, 2), torch.tensor([1, -1]))
        tensor(0.6931)
    """

    class_weights: Tensor | None

    def __init__(
        self,
        label_smoothing: float = 0.0,
        weight: float = 1.0,
        class_weights: Sequence[float] | None = None,
        jaccard_weight: float = 0.0,
    ) -> None:
        super().__init__()
        factors = None if class_weights is None else torch.tensor(class_weights).float()
        self.register_buffer('class_weights', factors, persistent=False)
        self.label_smoothing, self.weight = label_smoothing, weight
        self.jaccard_weight = jaccard_weight

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the mean loss of ``[n, classes]`` logits and ``[n]`` labels."""
        if self.class_weights is not None and len(self.class_weights) != logits.shape[1]:
            raise FourdetError(
                f'class_weights has {len(self.class_weights)} entries, but the head predicts '
                f'{logits.shape[1]} classes. Give one weight for each class.'
            )
        total = F.cross_entropy(
            logits.float(),
            labels,
            self.class_weights,
            ignore_index=IGNORE_LABEL,
            reduction='sum',
            label_smoothing=self.label_smoothing,
        )
        loss = self.weight * total / (labels != IGNORE_LABEL).sum().clamp(min=1)
        if self.jaccard_weight:
            loss = loss + self.weight * self.jaccard_weight * _soft_jaccard_loss(logits, labels)
        return loss


def _soft_jaccard_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Return 1 - IoU, computed from probabilities and averaged over the classes in ``labels``."""
    truth = (labels[:, None] == torch.arange(logits.shape[1], device=labels.device)).float()
    predicted = logits.float().softmax(dim=1) * (labels != IGNORE_LABEL)[:, None]
    both, counts = (predicted * truth).sum(dim=0), truth.sum(dim=0)
    losses = 1 - both / (predicted.sum(dim=0) + counts - both + 1)
    return (losses * (counts > 0)).sum() / (counts > 0).sum().clamp(min=1)


@LOSSES.register_module()
class ChamferLoss(nn.Module):
    """The Chamfer distance between predicted and true point sets.

    Args:
        weight: The factor by which the loss is multiplied.

    Examples:
        >>> ChamferLoss()(torch.zeros(2, 8, 3), torch.ones(2, 8, 3))  # 3 in each direction.
        tensor(6.)
    """

    def __init__(self, weight: float = 1.0) -> None:
        super().__init__()
        self.weight = weight

    def forward(self, predicted: Tensor, target: Tensor) -> Tensor:
        """Return the mean distance between pairs of ``[..., K, 3]`` point sets."""
        distances = chamfer_distance(predicted.flatten(0, -3), target.flatten(0, -3))
        return self.weight * distances.mean()


@LOSSES.register_module()
class CosineLoss(nn.Module):
    """One minus the cosine similarity between predicted and target features.

    Args:
        weight: The factor by which the loss is multiplied.

    Examples:
        >>> CosineLoss()(torch.ones(2, 4), -torch.ones(2, 4))
        tensor(2.)
    """

    def __init__(self, weight: float = 1.0) -> None:
        super().__init__()
        self.weight = weight

    def forward(self, predicted: Tensor, target: Tensor) -> Tensor:
        """Return the mean loss over pairs of ``[..., C]`` features."""
        cosine = F.cosine_similarity(predicted.float(), target.float(), dim=-1)
        return self.weight * (1 - cosine.mean())


@LOSSES.register_module()
class SmoothL1Loss(nn.Module):
    """The smooth L1 loss, which is quadratic for errors below 1 and linear for larger ones.

    Args:
        weight: The factor by which the loss is multiplied.

    Examples:
        >>> SmoothL1Loss()(torch.tensor([3.0]), torch.tensor([0.0]))
        tensor(2.5000)
    """

    def __init__(self, weight: float = 1.0) -> None:
        super().__init__()
        self.weight = weight

    def forward(self, predicted: Tensor, target: Tensor) -> Tensor:
        """Return the mean loss over the elements of two tensors of the same shape."""
        return self.weight * F.smooth_l1_loss(predicted.float(), target.float())
