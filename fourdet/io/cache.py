"""Decoded videos on disk, memory-mapped so that data workers share them."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

import numpy as np

from fourdet.errors import FourdetError

from .video import Video

FORMAT_VERSION = 1
_FRAME_COLUMNS = ('ends', 'timestamps', 'frame_labels', 'centers')


# Mapping a video afresh costs more than sampling a clip of it. Each holds up to two files open.
@lru_cache(maxsize=384)
def _open_entry(stem: str) -> Video:
    def mapped(part: str) -> np.ndarray:
        return np.asarray(np.load(f'{stem}.{part}.npy', mmap_mode='r'))

    table = np.load(f'{stem}.frames.npy')
    table.flags.writeable = False
    columns = {name: table[name] for name in _FRAME_COLUMNS if name in table.dtype.names}
    labels = mapped('labels') if table['labelled'][0] else None
    return Video(mapped('points'), point_labels=labels, **columns)


class FrameCache:
    """A folder with one entry a video.

    An entry is ``<key>.points.npy``, any ``<key>.labels.npy`` of the points, and the table
    ``<key>.frames.npy``, which is written last.

    Args:
        name: The subfolder, usually a dataset's name.
        root: Defaults to ``$FOURDET_CACHE``, else ``fourdet`` in the user's cache folder.
    """

    def __init__(self, name: str, root: str | Path | None = None) -> None:
        user_cache = Path(os.environ.get('XDG_CACHE_HOME') or '~/.cache')
        root = root or os.environ.get('FOURDET_CACHE') or user_cache / 'fourdet'
        self.folder = Path(root).expanduser() / f'v{FORMAT_VERSION}' / name

    @staticmethod
    def key(sources: Sequence[Path], settings: Any) -> str:
        """An entry's name. It changes with the source files and the reader's settings."""
        identity = [settings]
        for source in sources:
            status = source.stat()
            identity += [os.path.abspath(source), status.st_size, status.st_mtime_ns]
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:32]

    def __contains__(self, key: str) -> bool:
        return all(os.path.exists(self._path(key, part)) for part in ('points', 'frames'))

    def __getitem__(self, key: str) -> Video:
        try:
            return _open_entry(self._stem(key))
        except (OSError, ValueError, EOFError) as error:
            raise FourdetError(
                f'The cache entry {self._path(key, "*")} is damaged ({error}). '
                'Delete it, and the next run rebuilds it.'
            ) from error

    def __setitem__(self, key: str, video: Video) -> None:
        columns = {name: getattr(video, name) for name in _FRAME_COLUMNS}
        columns = {name: column for name, column in columns.items() if column is not None}
        columns['labelled'] = np.full(len(video), video.point_labels is not None)
        table = np.empty(len(video), [(name, c.dtype, c.shape[1:]) for name, c in columns.items()])
        for name, column in columns.items():
            table[name] = column
        parts = {'points': video.points, 'labels': video.point_labels, 'frames': table}
        for part, array in parts.items():
            if array is not None:
                with self._writing(self._path(key, part)) as stream:
                    np.save(stream, array)
        _open_entry.cache_clear()

    def count_frames(self, keys: Sequence[str]) -> np.ndarray:
        """``[len(keys), 2]``: each entry's number of frames, and of empty frames.

        The answers are kept in ``index.json``, since opening 50,000 entries takes half a minute.
        """
        path, index = self.folder / 'index.json', {}
        with suppress(OSError, ValueError):  # The entries are the truth; the index can be redone.
            index = json.loads(path.read_bytes())
        if unknown := [key for key in keys if key not in index]:
            for key in unknown:
                sizes = np.diff(self[key].ends, prepend=0)
                index[key] = [len(sizes), int((sizes == 0).sum())]
            with suppress(FourdetError), self._writing(path) as stream:  # It may be read-only.
                stream.write(json.dumps(index).encode())
        return np.array([index[key] for key in keys])

    def _stem(self, key: str) -> str:
        return f'{self.folder}{os.sep}{key}'

    def _path(self, key: str, part: str) -> str:
        return f'{self._stem(key)}.{part}.npy'

    @contextmanager
    def _writing(self, path: str | Path) -> Iterator[IO[bytes]]:
        # Renamed into place, so that no other process ever sees half a file.
        temporary = Path(f'{path}.{uuid.uuid4().hex}.tmp')
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with temporary.open('wb') as stream:
                yield stream
            temporary.replace(path)
        except OSError as error:
            raise FourdetError(
                f'Cannot write the cache in {self.folder} ({error}). '
                'Set FOURDET_CACHE to a writable folder with free space.'
            ) from error
        finally:
            with suppress(OSError):
                temporary.unlink()
