"""The base of SHREC'17 and NvGesture. As in PointLSTM, a video is 32 frames of hand pixels."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from fourdet.errors import FourdetError
from fourdet.io import Video
from fourdet.io.benchmarks import HAND_FPS, hand_frames, processed_hands
from fourdet.io.formats.npy import read_npy
from fourdet.io.listing import find_named

from .base import VideoDataset
from .info import VideoInfo


class HandDataset(VideoDataset):
    """Hand gestures, read from depth images or from PointLSTM's processed arrays.

    Each video's group is its subject.

    Args:
        coordinates: ``'image'`` gives points as (column, row, depth), which the published models
            take. ``'metric'`` gives x, y and z in the camera's coordinates.
    """

    splits_share_groups = True
    stored_points: int
    list_names: str
    """A pattern for the names of the text files that list the videos."""
    video_folders: str
    """A pattern for the folders that hold only videos, and need not be searched for lists."""

    def __init__(
        self, *args: Any, coordinates: Literal['image', 'metric'] = 'image', **kwargs: Any
    ) -> None:
        if coordinates not in ('image', 'metric'):
            raise FourdetError(f"coordinates must be 'image' or 'metric', got {coordinates!r}.")
        self.coordinates = coordinates
        super().__init__(*args, **kwargs)

    @abstractmethod
    def list_split(self, split: str) -> list[VideoInfo]:
        """List the videos of ``'train'`` or ``'test'``, with (start, stop) frames as ``part``."""

    @abstractmethod
    def cut_hands(self, info: VideoInfo, frames: Sequence[int]) -> list[np.ndarray]:
        """Return each frame's ``[n, 3]`` hand pixels. Frame 0 is the gesture's first frame."""

    @abstractmethod
    def to_metric(self, pixels: np.ndarray) -> np.ndarray:
        """Convert ``[n, 3]`` pixels to points in the camera's coordinates."""

    def list_videos(self) -> list[VideoInfo]:
        splits = ('train', 'test') if self.split == 'all' else (self.split,)
        return [info for split in splits for info in self.list_split(split)]

    def known_files(self) -> dict[Path, str | None]:
        lists = find_named(self.data_root, self.list_names, self.video_folders)
        videos = [*self.list_split('train'), *self.list_split('test')]
        return dict.fromkeys([*(path for _, path in lists), *(info.sources[0] for info in videos)])

    def reader_settings(self) -> Any:
        return self.coordinates

    def read_video(self, info: VideoInfo) -> Video:
        assert info.path is not None
        start, stop = info.part
        chosen = hand_frames(stop - start)
        if info.path.suffix == '.npy':
            frames = processed_hands(np.asarray(read_npy(info.path)))
        else:
            frames = self.cut_hands(info, chosen.tolist())
        if self.coordinates == 'metric':
            frames = list(map(self.to_metric, frames))
        video = Video.from_frames(frames, timestamps=chosen / HAND_FPS)
        return video.thin(self.stored_points, info.rng())
