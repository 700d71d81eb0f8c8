"""Losses. Each returns a float32 scalar that is already multiplied by its ``weight``."""

from .contrastive import AgreementLoss, FrameContrastLoss, InfoNCELoss, TokenCosineLoss
from .pointwise import ChamferLoss, CosineLoss, CrossEntropyLoss, SmoothL1Loss

__all__ = [
    'AgreementLoss',
    'ChamferLoss',
    'CosineLoss',
    'CrossEntropyLoss',
    'FrameContrastLoss',
    'InfoNCELoss',
    'SmoothL1Loss',
    'TokenCosineLoss',
]
