"""From tokens to predictions and losses."""

from .classification import ClassificationHead, ClassTokenHead, MaxPoolHead
from .mast_pre import CardinalityHead
from .pretext import PretextHead
from .uni4d import GeometryHead, GlobalHead, LatentHead, MotionHead

__all__ = [
    'CardinalityHead',
    'ClassTokenHead',
    'ClassificationHead',
    'GeometryHead',
    'GlobalHead',
    'LatentHead',
    'MaxPoolHead',
    'MotionHead',
    'PretextHead',
]
