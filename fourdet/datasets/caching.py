"""Fills a dataset's cache, and rebuilds the entries that have been damaged since."""

import hashlib
import logging
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Protocol, TypeVar

import numpy as np
import torch
from mmengine.dist import is_main_process
from mmengine.logging import print_log

from fourdet.errors import FourdetError
from fourdet.io import FrameCache, Video
from fourdet.io.cache import DamagedEntryError, read_index, write_index
from fourdet.io.freshness import Confirmations
from fourdet.io.progress import Notice, progress_bar

from .info import VideoInfo

Item = TypeVar('Item')
_HOW_TO_GO_ON = 'Stopped. The videos cached so far are kept. Run the same command again to go on.'


class Decoder(Protocol):
    """Reads a video from its source. ``rng`` replaces the usual draw of ``max_points``."""

    def __call__(self, info: VideoInfo, rng: np.random.Generator | None = None) -> Video: ...


class CachedVideos:
    """A dataset's entries in the cache.

    Checking a large cache at the start would take hours, so each entry is checked when it is first
    loaded. Data workers share what has been checked, so a run reads each entry in full only once.

    Args:
        name: The dataset's, for messages.
        files_may_change: Also notice source files that change with their size and date kept.
    """

    def __init__(self, cache: FrameCache, name: str, files_may_change: bool) -> None:
        self._cache, self._name, self._files_may_change = cache, name, files_may_change
        # Each key's video, and the place of the flag that says it has been checked.
        self._entries: dict[str, tuple[VideoInfo, torch.Tensor, int]] = {}
        self._has_warned = _shared_flags(1)

    def add(self, videos: Mapping[str, VideoInfo], decode: Decoder, workers: int) -> None:
        """Cache those of the videos, given by their keys, that the cache lacks."""
        cache = self._cache
        sources = {key: info.sources for key, info in videos.items() if self._files_may_change}
        confirmations = Confirmations(cache, sources)

        def fill(key: str) -> None:
            # Another process may have been quicker.
            if key in confirmations.pending or key not in cache:
                confirmations.confirm(key, decode(videos[key]))

        if keys := [key for key in videos if key in confirmations.pending or key not in cache]:
            print_log(Notice(f'Caching {len(keys):,} videos of {self._name}'), 'current')
            try:
                for_each(fill, keys, workers, f'Caching {self._name}')
            finally:
                confirmations.save()
        if new := [key for key in videos if key not in self._entries]:
            flags = _shared_flags(len(new))
            self._entries |= {key: (videos[key], flags, place) for place, key in enumerate(new)}

    def video(self, key: str, decode: Decoder) -> Video:
        """An entry that is known to be intact."""
        info, flags, place = self._entries[key]
        if not flags.numpy()[place]:
            self._check(key, info, decode)
            flags[place] = True
        return self._cache.open(key)

    def table(self, key: str, decode: Decoder) -> Video:
        """An entry whose table of frames is intact. Its points may not have been checked."""
        with suppress(DamagedEntryError):
            if self._cache.verify(key, table_only=True):
                return self._cache.peek(key)
        return self.video(key, decode)

    def digests(self, keys: Sequence[str], decode: Decoder) -> list[str]:
        """Return a hash of each entry's points. The cache's index keeps them for later runs."""
        index, fields = read_index(self._cache), {key: f'{key}.digest' for key in keys}
        if unknown := [key for key in keys if not isinstance(index.get(fields[key]), str)]:
            for key in unknown:
                index[fields[key]] = hashlib.sha256(self.video(key, decode).points).hexdigest()[:32]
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
        # An earlier release wrote no checksums, so only the source can vouch for its entries.
        if not is_damaged and not os.access(self._cache.folder, os.W_OK):
            return self._warn(
                f'{entry} has no checksum, so damage would go unnoticed. To add the checksums, '
                'run `fourdet prepare` once with write access to that folder.'
            )
        try:
            video = decode(info)
            if not is_damaged and not self._cache.holds(key, video):
                # The first release drew `max_points` by the video's name. Its entries stay valid.
                older = decode(info, info.rng())
                video = older if self._cache.holds(key, older) else video
        except FourdetError as error:
            if not is_damaged:
                return self._warn(f'{entry} has no checksum, and is used unchecked. {error}')
            raise FourdetError(f'{entry} is damaged, and cannot be rebuilt. {error}') from error
        try:
            was_right = self._cache.confirm(key, video)
        except FourdetError as error:
            raise FourdetError(f'{entry} is damaged, and cannot be rebuilt. {error}') from error
        if not was_right:
            self._warn(f'{entry} was damaged or out of date, and has been rebuilt.')

    def _warn(self, message: str) -> None:
        """Warn of the first entry, and only log the rest: a bad disk may damage thousands."""
        print_log(message, 'current', logging.INFO if self._has_warned[0] else logging.WARNING)
        self._has_warned[0] = True


def for_each(
    job: Callable[[Item], object], items: Sequence[Item], workers: int, title: str
) -> None:
    """Work through the cache's videos in threads, with a progress bar on a terminal."""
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
    """Say how to go on after Ctrl-C. Of several nested blocks, only the innermost does."""
    try:
        yield
    except KeyboardInterrupt as interrupt:
        if is_main_process() and _HOW_TO_GO_ON not in interrupt.args:
            print(_HOW_TO_GO_ON, file=sys.stderr)
            interrupt.args = (_HOW_TO_GO_ON,)
        raise


def _shared_flags(count: int) -> torch.Tensor:
    flags = torch.zeros(count, dtype=torch.bool)
    with suppress(RuntimeError):  # Without shared memory, each worker checks for itself.
        flags.share_memory_()
    return flags
