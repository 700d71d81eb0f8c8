"""Fills a dataset's cache, and rebuilds the entries that have been damaged since."""

import hashlib
import logging
import os
import shutil
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np
import torch
from mmengine.dist import is_main_process
from mmengine.logging import print_log

from fourdet.errors import FourdetError
from fourdet.io import FrameCache, Video
from fourdet.io.cache import DamagedEntryError, read_index, write_index
from fourdet.io.decoding import MissingLibraryError
from fourdet.io.freshness import Confirmations
from fourdet.io.progress import Notice, progress_bar

from .info import VideoInfo

Item = TypeVar('Item')
_HOW_TO_GO_ON = 'Stopped. The videos cached so far are kept. Run the same command again to go on.'
# The cache's size is estimated once this many videos, or this many bytes, have been written.
_SAMPLE_VIDEOS, _SAMPLE_BYTES = 8, 10**9
_ANNOUNCED_BYTES = 10**9
_SKIP_SPACE_CHECK = 'FOURDET_SKIP_SPACE_CHECK'


class Decoder(Protocol):
    """Reads a video from its source. If given, ``rng`` chooses which ``max_points`` to keep."""

    def __call__(self, info: VideoInfo, rng: np.random.Generator | None = None) -> Video: ...


class CachedVideos:
    """A dataset's entries in the cache.

    Checking a large cache at the start would take hours, so each entry is checked when it is first
    loaded. Data workers share what has been checked, so a run reads each entry in full only once.

    Args:
        name: The dataset's name, for messages.
        files_may_change: Also notice a source file that changes but keeps its size and date.
    """

    def __init__(self, cache: FrameCache, name: str, files_may_change: bool) -> None:
        self._cache, self._name, self._files_may_change = cache, name, files_may_change
        # For each key: its video, and where to find the flag that says it has been checked.
        self._entries: dict[str, tuple[VideoInfo, torch.Tensor, int]] = {}
        self._has_warned = _shared_flags(1)

    def add(self, videos: Mapping[str, VideoInfo], decode: Decoder, workers: int) -> None:
        """Cache the videos that are not cached yet. ``videos`` maps their keys to them."""
        cache = self._cache
        sources = {key: info.sources for key, info in videos.items() if self._files_may_change}
        confirmations = Confirmations(cache, sources)
        missing = {key: info for key, info in videos.items() if key not in cache}
        forecast = _SpaceForecast(cache, self._name, missing)

        def fill(key: str) -> None:
            # Another process may have cached it in the meantime.
            if key in confirmations.pending or key not in cache:
                confirmations.confirm(key, decode(videos[key]))
            if key in missing:
                forecast.count(key)

        if keys := [key for key in videos if key in confirmations.pending or key in missing]:
            print_log(Notice(f'Caching {len(keys):,} videos of {self._name}'), 'current')
            try:
                for_each(fill, keys, workers, f'Caching {self._name}')
            finally:
                confirmations.save()
        if new := [key for key in videos if key not in self._entries]:
            flags = _shared_flags(len(new))
            self._entries |= {key: (videos[key], flags, place) for place, key in enumerate(new)}

    def video(self, key: str, decode: Decoder) -> Video:
        """Open an entry, after checking it if this run has not done so yet."""
        info, flags, place = self._entries[key]
        if not flags.numpy()[place]:
            self._check(key, info, decode)
            flags[place] = True
        return self._cache.open(key)

    def table(self, key: str, decode: Decoder) -> Video:
        """Open an entry after checking only its table of frames, which is much faster."""
        with suppress(DamagedEntryError):
            if self._cache.verify(key, table_only=True):
                return self._cache.peek(key)
        return self.video(key, decode)

    def digests(self, keys: Sequence[str], decode: Decoder) -> list[str]:
        """Return a hash of each entry's points. The cache's index keeps them for later runs."""
        index, fields = read_index(self._cache), {key: f'{key}.digest' for key in keys}
        if unknown := [key for key in keys if not isinstance(index.get(fields[key]), str)]:
            for key in unknown:
                points = self.video(key, decode).points
                index[fields[key]] = hashlib.sha256(points.tobytes()).hexdigest()[:32]
            write_index(self._cache, index)
        return [index[fields[key]] for key in keys]

    def _check(self, key: str, info: VideoInfo, decode: Decoder) -> None:
        entry = f'The cache entry of {info.name} in {self._cache.folder}'
        is_damaged = False
        try:
            if self._cache.verify(key):
                return
        except DamagedEntryError:
            is_damaged = True
        # Entries from an earlier release have no checksums, so we compare them with their source.
        if not is_damaged and not os.access(self._cache.folder, os.W_OK):
            return self._warn(
                f'{entry} has no checksum, so damage would go unnoticed. To add the checksums, '
                'run `fourdet prepare` once with write access to that folder.'
            )
        try:
            video = decode(info)
            if not is_damaged and not self._cache.holds(key, video):
                # The first release chose the `max_points` with another seed. Accept those too.
                older = decode(info, info.rng())
                video = older if self._cache.holds(key, older) else video
        except FourdetError as error:
            if not is_damaged:
                return self._warn(f'{entry} has no checksum, so it is used unchecked. {error}')
            raise FourdetError(f'{entry} is damaged, and cannot be rebuilt. {error}') from error
        try:
            was_right = self._cache.confirm(key, video)
        except FourdetError as error:
            raise FourdetError(f'{entry} is damaged, and cannot be rebuilt. {error}') from error
        if not was_right:
            self._warn(f'{entry} was damaged or out of date, and has been rebuilt.')

    def _warn(self, message: str) -> None:
        """Warn about the first entry only, and log the rest. A bad disk may damage thousands."""
        print_log(message, 'current', logging.INFO if self._has_warned[0] else logging.WARNING)
        self._has_warned[0] = True


class _SpaceForecast:
    """Estimates the space that caching will need, and stops it early if the disk is too small.

    Videos can differ greatly in length, so the estimate goes by the size of their source files.

    Args:
        videos: The videos that are about to be cached, by their keys.
    """

    def __init__(self, cache: FrameCache, name: str, videos: Mapping[str, VideoInfo]) -> None:
        self._cache, self._name, self._lock = cache, name, threading.Lock()
        # Several videos may come from one file, and generated videos come from none.
        users = Counter(source for info in videos.values() for source in info.sources)
        shares = {source: _size_on_disk(source) / count for source, count in users.items()}
        self._weights = {
            key: sum(shares[source] for source in info.sources) or 1 for key, info in videos.items()
        }
        self._done: Counter[str] = Counter()
        self._weight_done, self._weight_total = 0.0, sum(self._weights.values())
        self._has_announced = False

    def count(self, key: str) -> None:
        """Take note of a video that was just cached, and check that the others will fit."""
        try:
            video = self._cache.peek(key)
        except DamagedEntryError:  # It will be rebuilt when it is first loaded.
            return
        size = video.points.nbytes + getattr(video.point_labels, 'nbytes', 0)
        with self._lock:
            self._done.update(videos=1, bytes=size, points=len(video.points), frames=len(video))
            self._weight_done += self._weights[key]
            videos, written = self._done['videos'], self._done['bytes']
            if videos < len(self._weights) and (
                videos >= _SAMPLE_VIDEOS or written >= _SAMPLE_BYTES
            ):
                self._check()

    def _check(self) -> None:
        written, folder = self._done['bytes'], self._cache.folder
        needed = written * (self._weight_total / self._weight_done - 1)
        disk = shutil.disk_usage(folder)
        # Some network file systems report a size of 0.
        if disk.total and needed > disk.free and not os.environ.get(_SKIP_SPACE_CHECK):
            points = self._done['points'] // self._done['frames']
            raise FourdetError(
                f'Caching the rest of {self._name} would take about {_size(needed)}, judging by '
                f'its first videos, but {folder} has only {_size(disk.free)} free. Free some '
                "space, set FOURDET_CACHE to a folder on a larger disk, or set the dataset's "
                f'max_points to less than the {points:,} points that its frames have on average. '
                f'If you think that the estimate is wrong, set {_SKIP_SPACE_CHECK}=1.'
            )
        if written + needed >= _ANNOUNCED_BYTES and not self._has_announced:
            self._has_announced = True
            message = f'These videos will take about {_size(written + needed)} in {folder}'
            print_log(Notice(message), 'current')


def _size_on_disk(source: Path) -> int:
    """Return the bytes in a file, or in all files under a folder."""
    paths = source.rglob('*') if source.is_dir() else [source]
    return sum(path.stat().st_size for path in paths if os.path.isfile(path))


def _size(size: float) -> str:
    return f'{size / 1e9:,.1f} GB' if size >= 1e9 else f'{size / 1e6:,.1f} MB'


@contextmanager
def naming_the_source(info: VideoInfo) -> Iterator[None]:
    """Turn any error from reading a video into a ``FourdetError`` that names its file."""
    try:
        yield
    except FourdetError:
        raise
    except MissingLibraryError as error:
        raise FourdetError(f'Cannot read {info.path or info.name}: {error}.') from error
    except Exception as error:  # Format libraries fail on damaged files in many ways.
        raise FourdetError(
            f'Cannot read {info.path or info.name}: {error}. If the file is truncated or '
            'damaged, copy it again, or move it out of the folder to go on without it.'
        ) from error


def for_each(
    job: Callable[[Item], object], items: Sequence[Item], workers: int, title: str
) -> None:
    """Run a job for each video in a pool of threads, with a progress bar on a terminal."""
    pool = ThreadPoolExecutor(workers)  # The decoders release the interpreter's lock.
    try:
        with (
            explaining_ctrl_c(),
            progress_bar(title, len(items), 'videos', shown=is_main_process()) as bar,
        ):
            for _ in pool.map(job, items):
                bar.update()
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def explaining_ctrl_c() -> Iterator[None]:
    """Tell the user how to continue after Ctrl-C. Nested blocks print the message only once."""
    try:
        yield
    except KeyboardInterrupt as interrupt:
        if is_main_process() and _HOW_TO_GO_ON not in interrupt.args:
            print(_HOW_TO_GO_ON, file=sys.stderr)
            interrupt.args = (_HOW_TO_GO_ON,)
        raise


def _shared_flags(count: int) -> torch.Tensor:
    flags = torch.zeros(count, dtype=torch.bool)
    with suppress(RuntimeError):  # Without shared memory, each worker repeats the checks.
        flags.share_memory_()
    return flags
