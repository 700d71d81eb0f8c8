"""From tokens to predictions and losses."""

from .classification import ClassificationHead, ClassTokenHead, MaxPoolHead, SegmentPoolHead
from .mast_pre import CardinalityHead
from .pretext import PretextHead
from .segmentation import FrameHead, PointHead
from .uni4d import GeometryHead, GlobalHead, LatentHead, MotionHead

__all__ = [
    'CardinalityHead',
    'ClassTokenHead',
    'ClassificationHead',
    'FrameHead',
    'GeometryHead',
    'GlobalHead',
    'LatentHead',
    'MaxPoolHead',
    'MotionHead',
    'PointHead',
    'PretextHead',
    'SegmentPoolHead',
]
