"""What SHREC'17 and NvGesture share: PointLSTM's 32 frames of hand pixels."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from fourdet.errors import FourdetError
from fourdet.io import Video
from fourdet.io.benchmarks import HAND_FPS, hand_frames, processed_hands
from fourdet.io.formats.npy import read_npy

from .base import VideoDataset
from .info import VideoInfo


class HandDataset(VideoDataset):
    """Gestures, from raw depth or from PointLSTM's processed arrays. A group is a subject.

    Args:
        coordinates: ``'image'`` gives (column, row, depth), as the published models take them.
            ``'metric'`` gives the camera's x, y, z.
    """

    splits_share_groups = True
    stored_points: int

    def __init__(
        self, *args: Any, coordinates: Literal['image', 'metric'] = 'image', **kwargs: Any
    ) -> None:
        if coordinates not in ('image', 'metric'):
            raise FourdetError(f"coordinates must be 'image' or 'metric', got {coordinates!r}.")
        self.coordinates = coordinates
        super().__init__(*args, **kwargs)

    @abstractmethod
    def list_split(self, split: str) -> list[VideoInfo]:
        """The videos of ``'train'`` or ``'test'``. Each ``part`` is its (start, stop) frames."""

    @abstractmethod
    def cut_hands(self, info: VideoInfo, frames: Sequence[int]) -> list[np.ndarray]:
        """The ``[n, 3]`` hand pixels in these frames of a raw video, counted from its start."""

    @abstractmethod
    def to_metric(self, pixels: np.ndarray) -> np.ndarray:
        """``[n, 3]`` pixels as points."""

    def list_videos(self) -> list[VideoInfo]:
        splits = ('train', 'test') if self.split == 'all' else (self.split,)
        return [info for split in splits for info in self.list_split(split)]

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
