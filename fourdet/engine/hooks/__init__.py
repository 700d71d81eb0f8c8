"""Hooks. The Runner adds those that every run needs; configs add those of pre-training."""

from .checkpoint_format import CheckpointFormatHook
from .loss_reading import LossReadingHook
from .preflight import PreflightHook
from .pretraining import MomentumHook, QueueHook, TemperatureHook, ValidateFirstHook
from .reseed import ReseedHook

__all__ = [
    'CheckpointFormatHook',
    'LossReadingHook',
    'MomentumHook',
    'PreflightHook',
    'QueueHook',
    'ReseedHook',
    'TemperatureHook',
    'ValidateFirstHook',
]
