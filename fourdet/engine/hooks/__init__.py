"""Hooks. The Runner adds those that every run needs; configs add those of pre-training."""

from .checkpoint_format import CheckpointFormatHook
from .finite_loss import FiniteLossHook
from .preflight import PreflightHook
from .pretraining import MomentumHook, QueueHook, TemperatureHook, ValidateFirstHook
from .reseed import ReseedHook

__all__ = [
    'CheckpointFormatHook',
    'FiniteLossHook',
    'MomentumHook',
    'PreflightHook',
    'QueueHook',
    'ReseedHook',
    'TemperatureHook',
    'ValidateFirstHook',
]
