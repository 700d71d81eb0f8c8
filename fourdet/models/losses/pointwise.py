"""Losses that compare each prediction with its own target."""

import torch.nn.functional as F
from torch import Tensor, nn

from fourdet.ops import chamfer_distance
from fourdet.registry import LOSSES


@LOSSES.register_module()
class CrossEntropyLoss(nn.Module):
    """Cross-entropy of ``[B, classes]`` logits and ``[B]`` labels."""

    def __init__(self, label_smoothing: float = 0.0, weight: float = 1.0) -> None:
        super().__init__()
        self.label_smoothing, self.weight = label_smoothing, weight

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        smoothing = self.label_smoothing
        return self.weight * F.cross_entropy(logits.float(), labels, label_smoothing=smoothing)


@LOSSES.register_module()
class ChamferLoss(nn.Module):
    """The mean Chamfer distance of ``[..., K, 3]`` predicted and true point sets."""

    def __init__(self, weight: float = 1.0) -> None:
        super().__init__()
        self.weight = weight

    def forward(self, predicted: Tensor, target: Tensor) -> Tensor:
        distances = chamfer_distance(predicted.flatten(0, -3), target.flatten(0, -3))
        return self.weight * distances.mean()


@LOSSES.register_module()
class CosineLoss(nn.Module):
    """The mean of 1 - cosine, taken over the channels of ``[..., C]`` features."""

    def __init__(self, weight: float = 1.0) -> None:
        super().__init__()
        self.weight = weight

    def forward(self, predicted: Tensor, target: Tensor) -> Tensor:
        cosine = F.cosine_similarity(predicted.float(), target.float(), dim=-1)
        return self.weight * (1 - cosine.mean())


@LOSSES.register_module()
class SmoothL1Loss(nn.Module):
    """The mean of an error that is quadratic below 1 and linear above."""

    def __init__(self, weight: float = 1.0) -> None:
        super().__init__()
        self.weight = weight

    def forward(self, predicted: Tensor, target: Tensor) -> Tensor:
        return self.weight * F.smooth_l1_loss(predicted.float(), target.float())
