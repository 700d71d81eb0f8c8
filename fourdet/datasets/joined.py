"""Builds data for action segmentation by joining the videos of a classification dataset."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fourdet.errors import FourdetError
from fourdet.io import Video
from fourdet.registry import DATASETS, build_part

from .base import VideoDataset
from .info import VideoInfo

_FROM_SOURCE = (
    'classes', 'splits', 'folder', 'synthetic', 'reader', 'channels', 'splits_share_groups',
)  # fmt: skip


class _Chain:
    """Several videos in a row. It can be indexed like a :class:`Video`, but copies no points."""

    point_labels = centers = None

    def __init__(self, videos: Sequence[Video], labels: Sequence[int]) -> None:
        self._frames = [(video, frame) for video in videos for frame in range(len(video))]
        self.frame_labels = np.repeat(labels, [len(video) for video in videos])
        steps = np.concatenate([np.diff(video.timestamps) for video in videos])
        self.timestamps = np.arange(len(self)) * (steps.mean() if len(steps) else 1.0)

    def __len__(self) -> int:
        return len(self._frames)

    def __getitem__(self, frame: int) -> np.ndarray:
        video, frame = self._frames[frame]
        return video[frame]

    def cut(self, start: int, stop: int) -> Video:
        """Copy the frames from ``start`` up to, but not including, ``stop``."""
        frames = map(self.__getitem__, range(start, stop))
        return Video.from_frames(frames, timestamps=self.timestamps[start:stop])


@DATASETS.register_module()
class JoinedVideos(VideoDataset):
    """Joins each group's videos into longer sequences, in a random order that never changes.

    Each frame gets the label of the video that it came from.

    Args:
        pipeline, split, data_root, kwargs: As in :class:`VideoDataset`.
        source: The config of a classification dataset. It uses this dataset's split and folder.
        videos_per_sequence: Roughly how many videos a sequence has. Every video is used.
        orders: How many times the videos are shuffled and joined. Using several orders keeps a
            model from learning which video follows which.

    Example:
        >>> pipeline = [SpreadFrames(num_frames=24), SamplePoints(256), PackClip()]
        >>> joined = JoinedVideos(pipeline, source=dict(type='SyntheticFigures'), lazy_init=True)
    """

    constructed = True

    def __init__(
        self,
        pipeline: Sequence[Any],
        source: dict,
        split: str = 'train',
        data_root: str | Path | None = None,
        *,
        videos_per_sequence: int = 6,
        orders: int = 1,
        **kwargs: Any,
    ) -> None:
        if min(videos_per_sequence, orders) < 1:
            raise FourdetError('videos_per_sequence and orders must be at least 1.')
        handed = {'pipeline': pipeline, 'split': split, 'data_root': data_root}
        handed |= {key: kwargs[key] for key in kwargs.keys() & {'cache_root', 'max_points'}}
        self.source = build_part(DATASETS, {**handed, **source, 'lazy_init': True})
        for name in _FROM_SOURCE:
            setattr(self, name, getattr(self.source, name))
        self.videos_per_sequence, self.orders = videos_per_sequence, orders
        super().__init__(pipeline, split, data_root, **kwargs)

    def list_videos(self) -> list[VideoInfo]:
        members = defaultdict(list)
        for position, info in enumerate(self.source.videos):
            if info.label is None:
                raise FourdetError(f'JoinedVideos needs labels, but {info.name} has none.')
            members[info.group].append(position)
        sequences = []
        for group, positions in members.items():
            count = max(1, len(positions) // self.videos_per_sequence)
            for order in range(self.orders):
                shuffled = VideoInfo(str(group)).rng(order).permutation(positions)
                for number, part in enumerate(np.array_split(shuffled, count)):
                    name = f'constructed_{group}_{order}_{number}'
                    sequences.append(VideoInfo(name, group=group, part=part.tolist()))
        return sequences

    def prepare(self, workers: int = 1) -> np.ndarray:
        counts = self.source.prepare(workers)
        return np.array([counts[info.part].sum(axis=0) for info in self.videos])

    def read_video(self, info: VideoInfo) -> Any:
        labels = [self.source.videos[position].label for position in info.part]
        return _Chain(list(map(self.source.load_video, info.part)), labels)

    def load_video(self, position: int) -> Any:
        return self.read_video(self.videos[position])  # The source has the cache.
