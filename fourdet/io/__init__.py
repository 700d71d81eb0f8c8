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
from .reader import Recording, RecordingReader
from .video import Video

__all__ = [
    'FrameCache',
    'Intrinsics',
    'Recording',
    'RecordingReader',
    'Video',
    'depth_to_points',
    'read_depth_image',
    'read_image',
    'read_mat_depth',
    'read_movie',
    'read_npz_frames',
    'read_sdepth',
]
