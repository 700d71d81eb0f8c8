"""What all datasets share: the cache, the clip index and seeding."""

import copy
import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.logging import print_log
from torch.utils.data import Dataset

from fourdet.errors import FourdetError
from fourdet.io import FrameCache, RecordingReader, Video
from fourdet.io.libraries import MissingLibraryError
from fourdet.io.progress import Notice
from fourdet.io.unread import describe_unread, unread_files
from fourdet.labels import IGNORE_LABEL
from fourdet.registry import TRANSFORMS, build_part
from fourdet.transforms.pipeline import Pipeline, seed_by_number

from .caching import CachedVideos, explaining_ctrl_c, for_each
from .durations import clip_seconds
from .info import VideoInfo, of_classes, of_groups, stratified
from .origins import find_root, missing_data_error, unpack_archives_in


class SeededIndex(int):
    """An index that carries its sample's seed to whichever data worker loads it.

    Args:
        index: Of the clip.
        seed: Decides all that is random in its pipeline.

    Example:
        >>> clip = dataset[SeededIndex(5, seed=(0, 1))]  # doctest: +SKIP
    """

    seed: tuple[int, ...] | None

    def __new__(cls, index: Any = 0, seed: tuple[int, ...] | None = None) -> 'SeededIndex':
        seeded = super().__new__(cls, index)
        seeded.seed = seed
        return seeded

    @classmethod
    def like(cls, other: int, index: int) -> 'SeededIndex':
        """The index with the other's seed, if that has one. A dataset wrapper passes this on."""
        return cls(index, getattr(other, 'seed', None))


class VideoDataset(Dataset, ABC):
    """Clips of cached videos. A subclass says which videos there are and how to read one.

    Args:
        pipeline: The steps from a video to a clip, starting with a frame sampler.
        split: One of :attr:`splits`.
        data_root: The dataset's folder, its parent, or a zip or tar file of it. Defaults to
            :attr:`folder` in ``$FOURDET_DATA``, or else in ``data``.
        groups: Keep only these groups of the split.
        exclude_groups: Leave these groups of the split out.
        test_mode: Seed each clip by its number in its video, so that it is the same in every run.
        cache_root: Where :class:`~fourdet.io.FrameCache` keeps the decoded videos.
        keep_labels: Keep only these classes, and number them from 0 in this order.
        share: Keep this share of each class's videos.
        shots: Keep this many videos of each class.
        subset_seed: Decides which videos ``share`` and ``shots`` keep.
        max_points: Cache at most so many points of a frame, to save disk space.
        lazy_init: Only list the videos. :meth:`full_init` caches and indexes them.
        views: Run the pipeline this many times for each clip. The first result gets the rest
            as its ``other_views``, for pre-training.

    Example:
        >>> class Blobs(VideoDataset):
        ...     def list_videos(self):
        ...         return [VideoInfo(str(number)) for number in range(4)]
        ...
        ...     def read_video(self, info):
        ...         return Video.from_frames(info.rng().normal(size=(8, 100, 3)), fps=10)
    """

    classes: Sequence[str] = ()
    splits: Sequence[str] = ('train', 'test', 'all')
    folder: str = ''
    layout: str = 'its files'
    """What the folder should hold, for the message when it does not."""
    synthetic: bool = False
    constructed: bool = False
    """Real recordings, put together in a way that never took place."""
    published_drops_short: bool = False
    """Published figures leave out the videos that are shorter than a clip."""
    splits_share_groups: bool = False
    """The published protocol may have a person on both sides."""
    seeded_by_name: bool = False
    """Draw a test clip's points by its video's name too. Inference never does, so would differ."""
    has_groups: bool = True
    """It takes ``groups`` and ``exclude_groups``, so that people can be held out of training."""
    clips_together: int = 1
    """This many consecutive clips must stay in one batch. If it is over 1, wrappers refuse it."""
    _cache_root: str | Path | None = None
    _files_may_change = False  # A user's own do, and a benchmark's do not.
    reader: RecordingReader | None = None
    """What reads a file as the dataset would, so that a checkpoint can be used on files."""
    channels: Sequence[str] = ()
    """The names of the videos' columns beside x, y and z, where there is no reader to say."""

    def __init__(
        self,
        pipeline: Sequence[Any],
        split: str = 'train',
        data_root: str | Path | None = None,
        groups: Sequence[int | str] | None = None,
        exclude_groups: Sequence[int | str] = (),
        test_mode: bool = False,
        cache_root: str | Path | None = None,
        *,
        keep_labels: Sequence[int] | None = None,
        share: float = 1.0,
        shots: int | None = None,
        subset_seed: int = 0,
        max_points: int | None = None,
        lazy_init: bool = False,
        views: int = 1,
    ) -> None:
        self.name = type(self).__name__
        if split not in self.splits:
            raise FourdetError(f'{self.name} has no split {split!r}, only {list(self.splits)}.')
        if max_points is not None and max_points < 1:
            raise FourdetError(f'max_points must be at least 1, got {max_points}.')
        if not isinstance(views, int) or views < 1:
            raise FourdetError(f'views must be a whole number of at least 1, got {views!r}.')
        self.split, self.test_mode, self.max_points = split, test_mode, max_points
        self.views, self._cache_root = views, cache_root
        self.data_root = self._locate(data_root)
        self._set_pipeline(pipeline)
        self.cache = FrameCache(self.folder or self.name, cache_root)
        self._cached = CachedVideos(self.cache, self.name, self._files_may_change)

        videos = self._list_checked(data_root)
        where = f'the {split} split of {self.name} in {self.data_root}'
        videos = of_groups(videos, groups, exclude_groups, where)
        if not videos:
            raise FourdetError(f'There are no videos in {where}. Check --data-root and the groups.')
        if keep_labels is not None:
            videos = of_classes(videos, keep_labels, where)
            self.classes = [self.classes[label] for label in keep_labels]
        self.videos = stratified(videos, share, shots, subset_seed, where)
        self._first_clips = np.zeros(1, np.int64)
        if not lazy_init:
            self.full_init()

    @abstractmethod
    def list_videos(self) -> list[VideoInfo]:
        """The videos of :attr:`split`, in a fixed order."""

    @abstractmethod
    def read_video(self, info: VideoInfo) -> Video:
        """Decode one video. It may run in a thread or a data worker. The result is cached."""

    def reader_settings(self) -> Any:
        """Plain values that :meth:`read_video` depends on. A change rebuilds the cache."""
        return None

    def full_size(self) -> int | None:
        """How many videos a whole copy of the split has. Any other number gives a warning."""
        return None

    def files_in_use(self) -> Iterable[Path] | None:
        """Return the files and folders that any of the splits reads.

        The log then counts all other files in ``data_root``. With None, it counts nothing.
        """
        return None

    def why_unread(self, path: Path) -> str | None:
        """Say why a file outside :meth:`files_in_use` is not read, or return None to ignore it."""
        if re.match(r'licen[cs]e|readme', path.name, re.IGNORECASE):
            return None
        return f'{self.name} expects {self.layout}'

    @property
    def metainfo(self) -> dict[str, Any]:
        marks: dict[str, Any] = {'synthetic': self.synthetic, 'constructed': self.constructed}
        if self.reader is not None:
            marks['reader'] = self.reader.to_settings()
        elif names := self._channel_names():
            marks['channels'] = list(names)
        return {'dataset': self.name, 'split': self.split, 'classes': list(self.classes), **marks}

    @property
    def description(self) -> str:
        """The dataset, its split and its size, for a run's summary."""
        plural = '' if len(self.videos) == 1 else 's'
        return f'{self.name}{self._mark}, {self.split} split, {len(self.videos):,} video{plural}'

    @property
    def _mark(self) -> str:
        return ' (synthetic)' if self.synthetic else ' (constructed)' if self.constructed else ''

    def sample_videos(self, count: int) -> Iterator[Video]:
        """Up to ``count`` videos, drawn the same way each time, to profile the data with."""
        positions = np.random.default_rng(0).permutation(len(self.videos))[:count]
        return map(self.load_video, positions.tolist())

    @explaining_ctrl_c()
    def prepare(self, workers: int = 1) -> np.ndarray:
        """Cache the videos that the cache lacks, so many at a time.

        Returns:
            ``[videos, 2]``: each one's number of frames, and of empty frames.
        """
        self._keys = self._cache_all(self.videos, workers)
        return self.cache.count_frames(self._keys, self._cached_table)

    def verify_cache(self, workers: int = 1) -> None:
        """Check all cached videos now, and not as they are first used. Rebuild the damaged ones."""
        for_each(self.load_video, range(len(self.videos)), workers, f'Checking {self.name}')

    def _cache_all(self, videos: Sequence[VideoInfo], workers: int = 1) -> list[str]:
        """The videos' keys in the cache, which then holds them all."""
        settings = [self.name, self.reader_settings(), self.max_points]
        keys = [self.cache.key(v.sources, [v.name, v.part, *settings]) for v in videos]
        self._cached.add(dict(zip(keys, videos, strict=True)), self._decoded, workers)
        return keys

    def _digests_of(self, videos: Sequence[VideoInfo]) -> list[str]:
        """Cache the videos, and return a hash of each one's points. Copies have the same hash."""
        return self._cached.digests(self._cache_all(videos), self._decoded)

    def _cached_video(self, key: str) -> Video:
        return self._cached.video(key, self._decoded)

    def _cached_table(self, key: str) -> Video:
        """An entry of which only the frames' sizes, times and labels have been checked."""
        return self._cached.table(key, self._decoded)

    def load_video(self, position: int) -> Any:
        """The memory-mapped :class:`~fourdet.io.Video` of ``videos[position]``.

        A run checks each video when it first loads it, and rebuilds it if the cache is damaged.
        """
        return self._cached_video(self._keys[position])

    @explaining_ctrl_c()
    def full_init(self) -> None:
        """Cache the videos and count their clips, once."""
        if len(self):
            return
        lengths, empty = self.prepare().T
        counts = np.array([self.frame_sampler.count_clips(length) for length in lengths.tolist()])
        self._first_clips = np.concatenate([[0], counts.cumsum()])
        span = self.frame_sampler.span
        if not len(self):
            raise FourdetError(f'No video of {self.name} has the {span} frames that a clip needs.')
        short = lengths < span
        summary = (
            f'{self.name}{self._mark}, {self.split}: '
            f'{counts[~short].sum():,} clips from {(~short).sum():,} videos'
        )
        if short.any():
            fate = f'add {counts[short].sum():,} clips' if counts[short].any() else 'are left out'
            summary += f'; {short.sum():,} videos of under {span} frames {fate}'
        if empty.any():
            summary += f'; {empty.sum():,} empty frames borrow the nearest frame'
        if seconds := clip_seconds(self):
            summary += f'; a clip covers about {seconds:.3g} seconds'
        print_log(summary, 'current')

    def for_evaluation(self, pipeline: Sequence[Any]) -> 'VideoDataset':
        """The same videos through another pipeline, in test mode and with one view."""
        other = self.with_videos(self.videos)
        other._set_pipeline(pipeline)
        other.test_mode, other.views = True, 1
        other.full_init()
        return other

    def with_videos(self, videos: Sequence[VideoInfo]) -> 'VideoDataset':
        """The dataset with only these of its videos, not yet cached or counted."""
        other = copy.copy(self)
        other.videos, other._first_clips = list(videos), np.zeros(1, np.int64)
        return other

    def video_of(self, index: int) -> int:
        """The position in :attr:`videos` of the clip's video."""
        return int(np.searchsorted(self._first_clips, index, side='right')) - 1

    def get_cat_ids(self, idx: int) -> list[int]:
        """The classes in a clip, for ``ClassBalancedDataset``."""
        position = self.video_of(idx)
        if (label := self.videos[position].label) is not None:
            return [label]
        video, clip_index = self.load_video(position), idx - self.clips_of(position).start
        frames = self.frame_sampler.choose(len(video), clip_index, np.random.default_rng(0))
        labels = [] if video.frame_labels is None else video.frame_labels[frames]
        if video.point_labels is not None:
            labels = video.point_labels[video.rows(frames[0])]
        return np.setdiff1d(labels, [IGNORE_LABEL]).tolist()

    def clips_of(self, position: int) -> range:
        """The indices of the clips of ``videos[position]``."""
        return range(*self._first_clips[position : position + 2])

    def __len__(self) -> int:
        return int(self._first_clips[-1])

    def __getitem__(self, index: int) -> Any:
        clip = range(len(self))[index]
        position = self.video_of(clip)
        clip_index = clip - int(self._first_clips[position])
        info, video = self.videos[position], self.load_video(position)
        if self.test_mode:
            rng = info.rng(clip_index) if self.seeded_by_name else seed_by_number(clip_index)
        else:
            rng = np.random.default_rng(getattr(index, 'seed', None) or np.random.randint(2**31))
        published = not self.published_drops_short or len(video) >= self.frame_sampler.span
        meta = {'video': info.name, 'group': info.group, 'published': published}
        channels = self._channel_names()
        first, *others = (
            self.pipeline.make_clip(
                video, clip_index, channels, rng, label=info.label, meta={**meta}
            )
            for _ in range(self.views)
        )
        if others:
            first['other_views'] = [
                {key: value for key, value in view.items() if key != 'data_samples'}
                for view in others
            ]
        return first

    def _channel_names(self) -> Sequence[str]:
        if self.reader is not None:
            return self.reader.channels
        names = self.channels  # A subclass may keep a count under this name.
        return names if isinstance(names, list | tuple) and set(map(type, names)) == {str} else ()

    def _set_pipeline(self, pipeline: Sequence[Any]) -> None:
        steps = [step if callable(step) else build_part(TRANSFORMS, step) for step in pipeline]
        self.pipeline = Pipeline(steps)
        self.frame_sampler = steps[0]

    @explaining_ctrl_c()
    def _locate(self, data_root: str | Path | None) -> Path:
        return find_root(data_root, self.folder, self._cache_root)

    @explaining_ctrl_c()
    def _list_checked(self, given_root: str | Path | None) -> list[VideoInfo]:
        listed = self.list_videos()
        if not listed and (
            unpacked := unpack_archives_in(self.data_root, self.folder, self._cache_root)
        ):
            given_root, self.data_root = self.data_root, unpacked
            listed = self.list_videos()
        videos: list[VideoInfo] = []
        absent: list[VideoInfo] = []
        for info in listed:
            (videos if info.path is None or info.path.exists() else absent).append(info)
        if not videos:
            raise missing_data_error(self, given_root, self._describe_unread())
        if len(videos) != (full_size := self.full_size() or len(listed)):
            example = f' It lacks {absent[0].path}, for one.' if absent else ''
            print_log(
                f'{self.data_root} holds {len(videos):,} of the {full_size:,} videos of the '
                f'{self.split} split.{example} Scores will not compare with published ones.',
                'current',
                logging.WARNING,
            )
        if unread := self._describe_unread():
            print_log(Notice(f'{self.data_root}: {unread}'), 'current')
        return videos

    def _describe_unread(self) -> str:
        if not self.data_root.is_dir() or (in_use := self.files_in_use()) is None:
            return ''
        return describe_unread(unread_files(self.data_root, in_use, self.why_unread))

    def _decoded(self, info: VideoInfo, rng: np.random.Generator | None = None) -> Video:
        try:
            video = self.read_video(info)
        except FourdetError:
            raise
        except MissingLibraryError as error:
            raise FourdetError(f'Cannot read {info.path or info.name}: {error}.') from error
        except Exception as error:  # Format libraries fail on damaged files in many ways.
            raise FourdetError(
                f'Cannot read {info.path or info.name}: {error}. If the file is truncated or '
                'damaged, copy it again, or move it out of the folder to go on without it.'
            ) from error
        return video.thin(self.max_points, rng) if self.max_points else video
