"""From tokens to predictions and losses."""

from .agreement import AgreementHead
from .classification import ClassificationHead, ClassTokenHead, MaxPoolHead, SegmentPoolHead
from .mast_pre import CardinalityHead
from .pretext import PretextHead
from .segmentation import FrameHead, PointHead
from .simulated import JointsHead, PerformanceHead
from .spread import TokenSpreadHead
from .uni4d import GeometryHead, GlobalHead, LatentHead, MotionHead

__all__ = [
    'AgreementHead',
    'CardinalityHead',
    'ClassTokenHead',
    'ClassificationHead',
    'FrameHead',
    'GeometryHead',
    'GlobalHead',
    'JointsHead',
    'LatentHead',
    'MaxPoolHead',
    'MotionHead',
    'PerformanceHead',
    'PointHead',
    'PretextHead',
    'SegmentPoolHead',
    'TokenSpreadHead',
]
