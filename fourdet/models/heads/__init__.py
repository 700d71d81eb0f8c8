"""From tokens to predictions and losses."""

from .classification import ClassificationHead, ClassTokenHead, MaxPoolHead
from .pretext import PretextHead
from .uni4d import GeometryHead, GlobalHead, LatentHead, MotionHead

__all__ = [
    'ClassTokenHead',
    'ClassificationHead',
    'GeometryHead',
    'GlobalHead',
    'LatentHead',
    'MaxPoolHead',
    'MotionHead',
    'PretextHead',
]
