"""Which videos, labels and splits there are."""

from .base import SeededIndex, VideoDataset, VideoInfo
from .msr_action3d import MSRAction3D
from .synthetic_figures import SyntheticFigures

__all__ = ['MSRAction3D', 'SeededIndex', 'SyntheticFigures', 'VideoDataset', 'VideoInfo']
