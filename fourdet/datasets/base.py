"""What all datasets share: the cache, the clip index and seeding."""

import os
import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.dataset import Compose
from mmengine.dist import is_main_process
from mmengine.logging import print_log
from rich.console import Console
from rich.progress import track
from torch.utils.data import Dataset

from fourdet.errors import FourdetError
from fourdet.io import FrameCache, Video
from fourdet.registry import TRANSFORMS, build_part


@dataclass(frozen=True)
class VideoInfo:
    """What is known of a video before it is read.

    Attributes:
        name: Unique in the dataset. It seeds the video's test clips.
        label: An index into the dataset's classes, if known.
        group: Who or what was recorded, such as a subject's number.
        path: The source file. A change to it rebuilds the video's cache entry.
    """

    name: str
    label: int | None = None
    group: int | str | None = None
    path: Path | None = None


class SeededIndex(int):
    """An index that carries its sample's seed to whichever data worker loads it."""

    seed: tuple[int, ...]


class VideoDataset(Dataset, ABC):
    """Clips of cached videos. A subclass says which videos there are and how to read one.

    Args:
        pipeline: The steps from a video to a clip, starting with a frame sampler.
        split: One of :attr:`splits`.
        data_root: The dataset's folder, or its parent. Defaults to :attr:`folder` in
            ``$FOURDET_DATA``, or else in ``data``.
        groups: Keep only these groups of the split.
        exclude_groups: Leave these groups of the split out.
        test_mode: Seed each clip by its video's name, so that it is the same in every run.
        cache_root: Where :class:`~fourdet.io.FrameCache` keeps the decoded videos.
    """

    classes: Sequence[str] = ()
    splits: Sequence[str] = ('train', 'test', 'all')
    folder: str = ''
    synthetic: bool = False

    def __init__(
        self,
        pipeline: Sequence[Any],
        split: str = 'train',
        data_root: str | Path | None = None,
        groups: Sequence[int | str] | None = None,
        exclude_groups: Sequence[int | str] = (),
        test_mode: bool = False,
        cache_root: str | Path | None = None,
    ) -> None:
        self.name = type(self).__name__
        if split not in self.splits:
            raise FourdetError(f'{self.name} has no split {split!r}, only {list(self.splits)}.')
        self.split, self.test_mode = split, test_mode
        self.data_root = self._locate(data_root)
        steps = [step if callable(step) else build_part(TRANSFORMS, step) for step in pipeline]
        if not steps or not hasattr(steps[0], 'count_clips'):
            raise FourdetError('A pipeline must start with a frame sampler, such as WindowFrames.')
        self.frame_sampler, self.pipeline = steps[0], Compose(steps)

        self.videos = self._select(self.list_videos(), groups, exclude_groups)
        self._cache = FrameCache(self.folder or self.name, cache_root)
        settings = self.reader_settings()
        self._keys = [
            self._cache.key(info.path, [self.name, info.name, settings]) for info in self.videos
        ]
        self._fill_cache()
        self._index_clips()

    @abstractmethod
    def list_videos(self) -> list[VideoInfo]:
        """The videos of :attr:`split`, in a fixed order."""

    @abstractmethod
    def read_video(self, info: VideoInfo) -> Video:
        """Decode one video. It is called once, and the result is cached."""

    def reader_settings(self) -> Any:
        """Plain values that :meth:`read_video` depends on. A change rebuilds the cache."""
        return None

    def in_published_protocol(self, length: int) -> bool:
        """Whether published figures count a video of this many frames."""
        return True

    @property
    def metainfo(self) -> dict[str, Any]:
        return {'classes': list(self.classes), 'synthetic': self.synthetic}

    def __len__(self) -> int:
        return int(self._first_clips[-1])

    def __getitem__(self, index: int) -> Any:
        clip = range(len(self))[index]
        position = int(np.searchsorted(self._first_clips, clip, side='right')) - 1
        clip_index = clip - int(self._first_clips[position])
        info, video = self.videos[position], self._cache[self._keys[position]]
        if self.test_mode:
            seed: Sequence[int] = (zlib.crc32(info.name.encode()), clip_index)
        else:
            seed = index.seed if isinstance(index, SeededIndex) else [np.random.randint(2**31)]
        published = self.in_published_protocol(len(video))
        return self.pipeline(
            {
                'video': video,
                'clip_index': clip_index,
                'label': info.label,
                'meta': {'video': info.name, 'group': info.group, 'published': published},
                'rng': np.random.default_rng(seed),
            }
        )

    def _locate(self, data_root: str | Path | None) -> Path:
        if data_root is None:
            return Path(os.environ.get('FOURDET_DATA') or 'data').expanduser() / self.folder
        root = Path(data_root).expanduser()
        return root / self.folder if (root / self.folder).is_dir() else root

    def _select(
        self,
        videos: list[VideoInfo],
        groups: Sequence[int | str] | None,
        exclude_groups: Sequence[int | str],
    ) -> list[VideoInfo]:
        where = f'the {self.split} split of {self.name} in {self.data_root}'
        present = list(dict.fromkeys(info.group for info in videos))
        for group in [*(groups or ()), *exclude_groups]:
            if group not in present:
                raise FourdetError(f'There is no group {group!r} in {where}, only {present}.')
        kept = set(present if groups is None else groups) - set(exclude_groups)
        if not kept:
            raise FourdetError(f'There are no videos in {where}. Check --data-root and the groups.')
        return [info for info in videos if info.group in kept]

    def _fill_cache(self) -> None:
        entries = zip(self.videos, self._keys, strict=True)
        missing = [(info, key) for info, key in entries if key not in self._cache]
        if not missing:
            return
        print_log(f'Caching {len(missing)} videos in {self._cache.folder}', 'current')
        console = Console(stderr=True, quiet=not is_main_process())
        for info, key in track(missing, f'Caching {self.name}', console=console):
            if key in self._cache:  # Another process was quicker.
                continue
            try:
                video = self.read_video(info)
            except Exception as error:  # Format libraries fail on damaged files in many ways.
                raise FourdetError(
                    f'Cannot read {info.path or info.name}: {error}. If the file is truncated or '
                    'damaged, copy it again, or move it out of the folder to go on without it.'
                ) from error
            self._cache[key] = video

    def _index_clips(self) -> None:
        sizes = [np.diff(self._cache[key].ends, prepend=0) for key in self._keys]
        counts = np.array([self.frame_sampler.count_clips(len(frames)) for frames in sizes])
        self._first_clips = np.concatenate([[0], counts.cumsum()])
        span = self.frame_sampler.span
        if not len(self):
            raise FourdetError(f'No video of {self.name} has the {span} frames that a clip needs.')
        short = np.array([len(frames) < span for frames in sizes])
        summary = (
            f'{self.name}{" (synthetic)" if self.synthetic else ""}, {self.split}: '
            f'{counts[~short].sum():,} clips from {(~short).sum():,} videos'
        )
        if short.any():
            fate = f'add {counts[short].sum():,} clips' if counts[short].any() else 'are left out'
            summary += f'; {short.sum()} videos of under {span} frames {fate}'
        if empty := sum((frames == 0).sum() for frames in sizes):
            summary += f'; {empty} empty frames borrow the nearest frame'
        print_log(summary, 'current')
