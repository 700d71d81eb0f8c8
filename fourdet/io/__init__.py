"""Reads point cloud recordings from files. Nothing here imports torch.

Start with :class:`RecordingReader`, which turns a file, a folder or an array into a :class:`Video`.
A recording passes through these modules, in order:

1. ``discovery`` and ``sources`` find its files, and ``sidecars`` and ``frame_times`` their
   times and labels. ``unread`` counts the files that are left out.
2. ``formats`` decodes each file, with help from ``tables`` and ``cells`` for text.
3. ``rows`` and ``skeletons`` split a table into frames, and ``arrays`` and ``layouts`` split an
   array. Each frame is then a set of named ``columns``.
4. ``reader`` joins the frames, using ``invalid`` to drop points, ``clock`` for the times and
   ``world`` for the poses.
5. ``cache`` stores the result for the next run.
"""

from .cache import FrameCache
from .depth import Intrinsics, depth_to_points
from .formats.matlab import read_mat_depth
from .formats.movie import read_movie
from .formats.npy import read_npz_frames
from .formats.png import read_depth_image, read_image
from .formats.raw import read_sdepth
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
