"""Checks that the cache still holds what reading a user's files would give.

A cache key cannot detect two problems: a file that was overwritten while keeping its size and date,
as ``cp -p`` does, and a file that an earlier release misread. So an entry is trusted only after it
has been made from its files or compared with them, and only until the operating system records a
change to one of them.
"""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from .cache import FrameCache, read_index, write_index
from .video import Video

# Increase this whenever the readers give different points or times for some file.
_READERS_VERSION = 4


class Confirmations:
    """Tracks which cache entries must be compared with their files, in the cache's index.

    Args:
        cache: The cache.
        sources: The files of each entry, by its key.

    Attributes:
        pending: The keys of the unconfirmed entries, each with a hash of the state of its files.
    """

    def __init__(self, cache: FrameCache, sources: Mapping[str, Sequence[Path]]) -> None:
        self._cache, self._confirmed, self._replaced = cache, set[str](), set[str]()
        index = read_index(cache) if sources else {}
        marks = {key: _mark_of(paths) for key, paths in sources.items()}
        self.pending = {key: x for key, x in marks.items() if index.get(f'{key}.checked') != x}

    def confirm(self, key: str, video: Video) -> None:
        """Compare an entry with a freshly read video, and replace it if it differs."""
        if not self._cache.confirm(key, video):
            self._replaced.add(key)
        self._confirmed.add(key)

    def save(self) -> None:
        """Record the confirmed entries in the index, so that the next run can skip them."""
        if marks := {f'{k}.checked': x for k, x in self.pending.items() if k in self._confirmed}:
            index = {k: x for k, x in read_index(self._cache).items() if k not in self._replaced}
            write_index(self._cache, index | marks)


def _mark_of(paths: Sequence[Path]) -> str:
    """Hash the files' ctimes. Unlike a modification time, a ctime cannot be set back."""
    changes = [_READERS_VERSION, *(path.stat().st_ctime_ns for path in paths if path.is_file())]
    return hashlib.sha256(repr(changes).encode()).hexdigest()[:16]
