"""Metrics and probes."""

from .accuracy import VideoAccuracy
from .probes import FeatureProbe

__all__ = ['FeatureProbe', 'VideoAccuracy']
