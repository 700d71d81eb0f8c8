"""Metrics and probes."""

from .accuracy import VideoAccuracy
from .action_segmentation import ActionSegmentation
from .probes import FeatureProbe
from .semantic_segmentation import SemanticSegmentation

__all__ = ['ActionSegmentation', 'FeatureProbe', 'SemanticSegmentation', 'VideoAccuracy']
