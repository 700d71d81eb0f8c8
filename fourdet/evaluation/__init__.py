"""Metrics and probes."""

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
