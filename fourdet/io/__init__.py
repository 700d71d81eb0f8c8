"""From files to frames."""

from .cache import FrameCache
from .depth import Intrinsics, depth_to_points
from .formats import (
    read_depth_image,
    read_image,
    read_mat_depth,
    read_movie,
    read_npz_frames,
    read_sdepth,
)
from .video import Video

__all__ = [
    'FrameCache',
    'Intrinsics',
    'Video',
    'depth_to_points',
    'read_depth_image',
    'read_image',
    'read_mat_depth',
    'read_movie',
    'read_npz_frames',
    'read_sdepth',
]
