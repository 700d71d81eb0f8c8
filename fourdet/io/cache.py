"""Stores decoded videos on disk. They are memory-mapped, so data workers share them."""

import dataclasses
import hashlib
import io
import json
import os
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from stat import S_ISDIR
from typing import IO, Any

import numpy as np

from fourdet.errors import FourdetError

from .atomic import replacing
from .paging import in_blocks
from .video import Video

FORMAT_VERSION = 1
_LARGEST_KEPT_OPEN = 2**23
# The allowed dtype kinds of each column, and its shape for one frame.
_FRAME_COLUMNS = {
    'ends': ('i', ()),
    'timestamps': ('f', ()),
    'frame_labels': ('iu', ()),
    'centers': ('f', (3,)),
}


class DamagedEntryError(FourdetError):
    """A cache entry's files have changed since they were written."""


def cache_root(root: str | Path | None = None) -> Path:
    """Return ``root``, or ``$FOURDET_CACHE``, or ``fourdet`` in the user's cache folder."""
    user_cache = Path(os.environ.get('XDG_CACHE_HOME') or '~/.cache')
    return Path(root or os.environ.get('FOURDET_CACHE') or user_cache / 'fourdet').expanduser()


def _open_entry(stem: str) -> Video:
    def mapped(part: str) -> np.ndarray:
        # Unlike np.load, this accepts only plain arrays, never a pickle or a zip file.
        return np.asarray(np.lib.format.open_memmap(f'{stem}.{part}.npy', mode='r'))

    table = mapped('frames')
    names = set(table.dtype.names or ())
    if not {'ends', 'timestamps', 'labelled'} <= names:
        raise ValueError('its table of frames lacks a column')
    table = table.copy()
    table.flags.writeable = False
    columns = {name: table[name] for name in _FRAME_COLUMNS if name in names}
    for name, column in columns.items():
        if column.dtype.kind not in _FRAME_COLUMNS[name][0] or (
            column.shape != (len(table), *_FRAME_COLUMNS[name][1])
        ):
            raise ValueError(f'its {name} are {column.dtype} {list(column.shape)}')
    points, ends = mapped('points'), columns['ends']
    if points.dtype.kind != 'f' or points.ndim != 2 or points.shape[1] < 3:
        raise ValueError(f'its points are {points.dtype} {list(points.shape)}')
    if ends[0] < 0 or (ends[1:] < ends[:-1]).any() or ends[-1] != len(points):
        raise ValueError(f'its frames do not add up to its {len(points)} points')
    labels = mapped('labels') if table['labelled'][0] else None
    if labels is not None and (labels.dtype.kind not in 'iu' or labels.shape != (len(points),)):
        raise ValueError('it does not have one label per point')
    return Video(points, point_labels=labels, **columns)


# Mapping a video takes longer than sampling a clip from it, so recent ones stay open. Each uses up
# to two file handles.
@lru_cache(maxsize=384)
def _kept_open(cache: 'FrameCache', key: str) -> Video | None:
    """Open a small video, or return None for a large one, whose pages would fill the memory."""
    video = cache.peek(key)
    return video if video.points.nbytes <= _LARGEST_KEPT_OPEN else None


def _npy_blocks(array: np.ndarray) -> Iterator[bytes]:
    """Yield the bytes that ``np.save`` would write, without loading the whole array."""
    header, fields = io.BytesIO(), np.lib.format.header_data_from_array_1_0(array)
    np.lib.format.write_array_header_1_0(header, {**fields, 'fortran_order': False})
    yield header.getvalue()
    yield from (block.tobytes() for block in in_blocks(array))


def _checksum(path: str) -> int:
    checksum = 0
    with open(path, 'rb') as stream:
        while block := stream.read(2**18):
            checksum = zlib.crc32(block, checksum)
    return checksum


def _are_equal(first: np.ndarray | None, second: np.ndarray | None) -> bool:
    if first is None or second is None:
        return first is second
    same_kind = (first.shape, first.dtype) == (second.shape, second.dtype)
    return same_kind and all(
        np.array_equal(*blocks, equal_nan=True)
        for blocks in zip(in_blocks(first), in_blocks(second), strict=True)
    )


def _identity(source: str | Path) -> list[Any]:
    """Return values that change whenever a file, or any file in a folder, changes."""
    status = os.stat(source)
    if not S_ISDIR(status.st_mode):
        return [os.path.abspath(source), status.st_size, status.st_mtime_ns]
    # A folder's own modification time does not change when a file in it is overwritten.
    identity: list[Any] = [os.path.abspath(source)]
    for folder, subfolders, names in os.walk(source):
        subfolders.sort()
        for name in sorted(names):
            with suppress(FileNotFoundError):  # A broken symbolic link.
                identity += _identity(os.path.join(folder, name))
    return identity


def _is_count(entry: Any) -> bool:
    """Whether an item of the index is a valid pair of counts: all frames, and empty frames."""
    pair = isinstance(entry, list) and list(map(type, entry)) == [int, int]
    return pair and 0 <= entry[1] <= entry[0] < 2**31


class FrameCache:
    """A folder of decoded videos, which works like a dict from keys to :class:`Video` objects.

    An entry consists of ``<key>.points.npy``, ``<key>.labels.npy`` if the points have labels, and
    the table of frames ``<key>.frames.npy``, which is written last. ``<key>.crc.json`` holds their
    checksums, except in entries from earlier releases. ``cache[key]`` verifies an entry the first
    time that it is read.

    Args:
        name: The subfolder, usually a dataset's name.
        root: Defaults to ``$FOURDET_CACHE``, else ``fourdet`` in the user's cache folder.

    Example:
        >>> cache = FrameCache('my_dataset')
        >>> key = cache.key([path], reader.to_settings())  # doctest: +SKIP
        >>> if key not in cache:  # doctest: +SKIP
        ...     cache[key] = reader.read(path).video
    """

    def __init__(self, name: str, root: str | Path | None = None) -> None:
        root = cache_root(root)
        self.folder = root / f'v{FORMAT_VERSION}' / name
        self._verified: set[str] = set()
        if self.folder.is_dir():
            return
        for other in root.glob('v*'):
            version = re.fullmatch(r'v([0-9]+)', other.name)
            if version and int(version[1]) > FORMAT_VERSION and (other / name).is_dir():
                raise FourdetError(
                    f'The cache {other / name} has format version {version[1]}, and this release '
                    f'reads up to {FORMAT_VERSION}. Upgrade fourdet, or set FOURDET_CACHE to '
                    'another folder.'
                )

    @staticmethod
    def key(sources: Sequence[Path], settings: Any) -> str:
        """Return an entry's key, which changes if the source files or the settings do."""
        identity = [settings, *(mark for source in sources for mark in _identity(source))]
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:32]

    def __contains__(self, key: str) -> bool:
        return all(os.path.exists(self._path(key, part)) for part in ('points', 'frames'))

    def __getitem__(self, key: str) -> Video:
        if key not in self._verified:
            self.verify(key)
            self._verified.add(key)
        return self.open(key)

    def __setitem__(self, key: str, video: Video) -> None:
        columns = {name: getattr(video, name) for name in _FRAME_COLUMNS}
        columns = {name: column for name, column in columns.items() if column is not None}
        columns['labelled'] = np.full(len(video), video.point_labels is not None)
        table = np.empty(len(video), [(name, c.dtype, c.shape[1:]) for name, c in columns.items()])
        for name, column in columns.items():
            table[name] = column
        parts = {'points': video.points, 'labels': video.point_labels, 'frames': table}
        arrays = {part: array for part, array in parts.items() if array is not None}
        checksums = dict.fromkeys(arrays, 0)
        for part, array in arrays.items():
            with self._writing(self._path(key, part)) as stream:
                for block in _npy_blocks(array):
                    stream.write(block)
                    checksums[part] = zlib.crc32(block, checksums[part])
                # The entry exists as soon as its table does, so save the checksums first.
                if part == 'frames':
                    self._save_checksums(key, checksums)
        _kept_open.cache_clear()

    def open(self, key: str) -> Video:
        """Open an entry that has already passed :meth:`verify`, in this process or another."""
        return _kept_open(self, key) or self.peek(key)

    def peek(self, key: str) -> Video:
        """Open an entry without verifying its checksums. Only types and sizes are checked."""
        try:
            return _open_entry(self._stem(key))
        except Exception as error:  # NumPy fails on a damaged header in many ways.
            raise self._damaged(key, error) from error

    def verify(self, key: str, table_only: bool = False) -> bool:
        """Compare an entry with its checksums, and raise :class:`DamagedEntryError` if they differ.

        Args:
            key: The entry.
            table_only: Skip the points and their labels, which make up nearly all of the bytes.

        Returns:
            False if the entry has no checksums to compare with.
        """
        parts = ['frames'] if table_only else self._parts_of(key)
        try:
            if not os.path.exists(path := f'{self._stem(key)}.crc.json'):
                return False
            checksums = json.loads(Path(path).read_bytes())
            for part in parts:
                if _checksum(self._path(key, part)) != checksums[part]:
                    raise ValueError(f'its {part} have the wrong checksum')
        except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
            raise self._damaged(key, error) from error
        return True

    def holds(self, key: str, video: Video) -> bool:
        """Whether the entry exists and is equal to ``video``."""
        with suppress(DamagedEntryError):
            cached, names = self.peek(key), [field.name for field in dataclasses.fields(video)]
            return all(_are_equal(getattr(cached, x), getattr(video, x)) for x in names)
        return False

    def confirm(self, key: str, video: Video) -> bool:
        """Make sure that an entry holds a freshly decoded video, and that it has checksums.

        Returns:
            True if it already held that video. Its arrays are then not written again.
        """
        if not self.holds(key, video):
            self[key] = video
            return False
        checksums = {part: _checksum(self._path(key, part)) for part in self._parts_of(key)}
        with suppress(FourdetError):  # In a read-only cache, the entry is still usable.
            self._save_checksums(key, checksums)
        return True

    def count_frames(
        self, keys: Sequence[str], table_of: Callable[[str], Video] | None = None
    ) -> np.ndarray:
        """Return the number of frames and of empty frames in each entry, as ``[len(keys), 2]``.

        The counts are saved in ``index.json``, because opening 50,000 entries takes half a minute.

        Args:
            keys: The entries.
            table_of: Opens an entry whose frames must be counted. The default also verifies it.
        """
        index = read_index(self)
        if unknown := [key for key in keys if not _is_count(index.get(key))]:
            for key in unknown:
                sizes = np.diff((table_of or self.__getitem__)(key).ends, prepend=0)
                index[key] = [len(sizes), int((sizes == 0).sum())]
            write_index(self, index)
        return np.array([index[key] for key in keys])

    def _parts_of(self, key: str) -> list[str]:
        labelled = self.peek(key).point_labels is not None
        return ['frames', 'points', 'labels'] if labelled else ['frames', 'points']

    def _save_checksums(self, key: str, checksums: dict[str, int]) -> None:
        with self._writing(f'{self._stem(key)}.crc.json') as stream:
            stream.write(json.dumps(checksums, sort_keys=True).encode())

    def _damaged(self, key: str, fault: Exception) -> DamagedEntryError:
        return DamagedEntryError(
            f'The cache entry {self._stem(key)}.* is damaged ({fault}). '
            'Delete it, and the next run rebuilds it.'
        )

    def _stem(self, key: str) -> str:
        return f'{self.folder}{os.sep}{key}'

    def _path(self, key: str, part: str) -> str:
        return f'{self._stem(key)}.{part}.npy'

    @contextmanager
    def _writing(self, path: str | Path) -> Iterator[IO[bytes]]:
        try:
            with replacing(Path(path)) as temporary, open(temporary, 'wb') as stream:
                yield stream
        except OSError as error:
            raise FourdetError(
                f'Cannot write the cache in {self.folder} ({error}). '
                'Set FOURDET_CACHE to a writable folder with free space.'
            ) from error


def read_index(cache: FrameCache) -> dict[str, Any]:
    """Read a cache's index. If it is missing or damaged, it is empty and will be rebuilt."""
    with suppress(OSError, ValueError, TypeError, RecursionError):
        index = {**json.loads((cache.folder / 'index.json').read_bytes())}
        # An index from an earlier release has no checksum.
        if index.pop('crc', None) in (None, _index_checksum(index)):
            return index
    return {}


def write_index(cache: FrameCache, index: dict[str, Any]) -> None:
    """Replace the index, unless the cache is read-only."""
    with suppress(OSError), replacing(cache.folder / 'index.json') as temporary:
        temporary.write_text(json.dumps({**index, 'crc': _index_checksum(index)}))


def _index_checksum(index: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(index, sort_keys=True).encode())
