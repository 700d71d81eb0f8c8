"""Losses. Each returns a float32 scalar, times its ``weight``."""

from .contrastive import FrameContrastLoss, InfoNCELoss
from .pointwise import ChamferLoss, CosineLoss, CrossEntropyLoss, SmoothL1Loss

__all__ = [
    'ChamferLoss',
    'CosineLoss',
    'CrossEntropyLoss',
    'FrameContrastLoss',
    'InfoNCELoss',
    'SmoothL1Loss',
]
