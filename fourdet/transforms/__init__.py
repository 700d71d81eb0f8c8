"""Pipeline steps, which turn a video into a clip, and the masks of pre-training.

A step takes and returns a dict. The dataset starts it with ``video``, ``clip_index``, ``meta``,
``label`` and ``rng``, the generator that all of a step's random numbers should come from.
"""

from .frames import FrameSampler, SpreadFrames, TemporalStride, WindowFrames
from .geometry import NormalizePoints, RandomRotate, RandomScale, RandomShift
from .masks import BlockMask, FrameMask, Mask, VideoMask
from .packing import PackClip
from .points import SamplePoints

__all__ = [
    'BlockMask',
    'FrameMask',
    'FrameSampler',
    'Mask',
    'NormalizePoints',
    'PackClip',
    'RandomRotate',
    'RandomScale',
    'RandomShift',
    'SamplePoints',
    'SpreadFrames',
    'TemporalStride',
    'VideoMask',
    'WindowFrames',
]
