"""Losses. Each returns a float32 scalar, times its ``weight``."""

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
