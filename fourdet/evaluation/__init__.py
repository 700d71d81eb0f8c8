"""Metrics and probes."""

from .accuracy import VideoAccuracy
from .action_segmentation import ActionSegmentation
from .few_shot import FewShotProbe
from .probes import FeatureProbe
from .semantic_segmentation import SemanticSegmentation

__all__ = [
    'ActionSegmentation',
    'FeatureProbe',
    'FewShotProbe',
    'SemanticSegmentation',
    'VideoAccuracy',
]
