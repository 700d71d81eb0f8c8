"""Metrics and probes."""

from .action_segmentation import ActionSegmentation
from .few_shot import FewShotProbe
from .probes import FeatureProbe
from .semantic_segmentation import SemanticSegmentation
from .videos import VideoAccuracy

__all__ = [
    'ActionSegmentation',
    'FeatureProbe',
    'FewShotProbe',
    'SemanticSegmentation',
    'VideoAccuracy',
]
