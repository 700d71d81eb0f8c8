"""Metrics that score a model's predictions, and probes that score its frozen features."""

from .action_segmentation import ActionSegmentation
from .probes import FeatureProbe, FewShotProbe
from .semantic_segmentation import SemanticSegmentation
from .videos import VideoAccuracy

__all__ = [
    'ActionSegmentation',
    'FeatureProbe',
    'FewShotProbe',
    'SemanticSegmentation',
    'VideoAccuracy',
]
