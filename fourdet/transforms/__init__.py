"""Pipeline steps, which turn a video into a clip, and the masks of pre-training.

A step takes and returns a dict. The dataset starts it with ``video``, ``clip_index``, ``meta``,
``label`` and ``rng``, the generator that all of a step's random numbers should come from.
"""

from .corruptions import AddNoise, AddOutliers, DropFrames, Occlude, ThinPoints, UnevenDensity
from .frames import (
    FrameSampler,
    PastFrames,
    RandomSpeed,
    SpreadFrames,
    TemporalStride,
    WindowFrames,
)
from .geometry import (
    NormalizePoints,
    RandomBend,
    RandomFlip,
    RandomRotate,
    RandomScale,
    RandomShear,
    RandomShift,
)
from .masks import BlockMask, FrameMask, Mask, VideoMask
from .packing import PackClip
from .points import CropAroundMedian, CropHalf, NormalizeFeatures, RandomFeatureScale, SamplePoints

__all__ = [
    'AddNoise',
    'AddOutliers',
    'BlockMask',
    'CropAroundMedian',
    'CropHalf',
    'DropFrames',
    'FrameMask',
    'FrameSampler',
    'Mask',
    'NormalizeFeatures',
    'NormalizePoints',
    'Occlude',
    'PackClip',
    'PastFrames',
    'RandomBend',
    'RandomFeatureScale',
    'RandomFlip',
    'RandomRotate',
    'RandomScale',
    'RandomShear',
    'RandomShift',
    'RandomSpeed',
    'SamplePoints',
    'SpreadFrames',
    'TemporalStride',
    'ThinPoints',
    'UnevenDensity',
    'VideoMask',
    'WindowFrames',
]
