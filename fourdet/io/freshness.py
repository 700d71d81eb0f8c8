"""Confirms that a cache's entries are what a user's files read as today.

An entry's key misses two things: a file that was overwritten with its size and date kept, as
``cp -p`` does, and a file that an earlier release misread. So an entry counts once it has been
compared with its files, or made from them, and until the system notes a change in one.
"""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from .cache import FrameCache, read_index, write_index
from .video import Video

# Raise it when readers give other points or times for some files than they did.
_READERS_VERSION = 2


class Confirmations:
    """Which entries must be compared with their files. The answers are kept in the cache's index.

    Args:
        sources: Each entry's files, by its key.

    Attributes:
        pending: The unconfirmed entries' keys, each with a mark of its files' state.
    """

    def __init__(self, cache: FrameCache, sources: Mapping[str, Sequence[Path]]) -> None:
        self._cache, self._confirmed, self._replaced = cache, set[str](), set[str]()
        index = read_index(cache) if sources else {}
        marks = {key: _mark_of(paths) for key, paths in sources.items()}
        self.pending = {key: x for key, x in marks.items() if index.get(f'{key}.checked') != x}

    def confirm(self, key: str, video: Video) -> None:
        """Make an entry hold the video that its files now give."""
        if not self._cache.confirm(key, video):
            self._replaced.add(key)
        self._confirmed.add(key)

    def save(self) -> None:
        """Note the entries that were confirmed, so that the next run skips them."""
        if marks := {f'{k}.checked': x for k, x in self.pending.items() if k in self._confirmed}:
            index = {k: x for k, x in read_index(self._cache).items() if k not in self._replaced}
            write_index(self._cache, index | marks)


def _mark_of(paths: Sequence[Path]) -> str:
    """No program can set a file's time of last change back, as it can its time of modification."""
    changes = [_READERS_VERSION, *(path.stat().st_ctime_ns for path in paths if path.is_file())]
    return hashlib.sha256(repr(changes).encode()).hexdigest()[:16]
