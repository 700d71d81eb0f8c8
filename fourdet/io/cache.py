"""Decoded videos on disk, memory-mapped so that data workers share them."""

import hashlib
import json
import os
import uuid
from pathlib import Path
from typing import Any

import numpy as np

from fourdet.errors import FourdetError

from .video import Video

FORMAT_VERSION = 1
_FRAME_TABLE = np.dtype([('end', '<i8'), ('timestamp', '<f8')])


class FrameCache:
    """A folder with one entry a video: ``<key>.points.npy`` and ``<key>.frames.npy``.

    Args:
        name: The subfolder, usually a dataset's name.
        root: Defaults to ``$FOURDET_CACHE``, else ``fourdet`` in the user's cache folder.
    """

    def __init__(self, name: str, root: str | Path | None = None) -> None:
        user_cache = Path(os.environ.get('XDG_CACHE_HOME') or '~/.cache')
        root = root or os.environ.get('FOURDET_CACHE') or user_cache / 'fourdet'
        self.folder = Path(root).expanduser() / f'v{FORMAT_VERSION}' / name

    @staticmethod
    def key(source: Path | None, settings: Any) -> str:
        """An entry's name. It changes with the source file and the reader's settings."""
        identity = [settings]
        if source is not None:
            status = source.stat()
            identity += [str(source.resolve()), status.st_size, status.st_mtime_ns]
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:32]

    def __contains__(self, key: str) -> bool:
        return all(self._path(key, part).exists() for part in ('points', 'frames'))

    def __getitem__(self, key: str) -> Video:
        try:
            table = np.load(self._path(key, 'frames'))
            points = np.load(self._path(key, 'points'), mmap_mode='r')
        except (OSError, ValueError, EOFError) as error:
            raise FourdetError(
                f'The cache entry {self._path(key, "*")} is damaged ({error}). '
                'Delete it, and the next run rebuilds it.'
            ) from error
        return Video(np.asarray(points), table['end'], table['timestamp'])

    def __setitem__(self, key: str, video: Video) -> None:
        table = np.empty(len(video), _FRAME_TABLE)
        table['end'], table['timestamp'] = video.ends, video.timestamps
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._write(self._path(key, 'points'), video.points)
            self._write(self._path(key, 'frames'), table)
        except OSError as error:
            raise FourdetError(
                f'Cannot write the cache in {self.folder} ({error}). '
                'Set FOURDET_CACHE to a writable folder with free space.'
            ) from error

    def _path(self, key: str, part: str) -> Path:
        return self.folder / f'{key}.{part}.npy'

    @staticmethod
    def _write(path: Path, array: np.ndarray) -> None:
        # Renamed into place, so that no other process ever sees half a file.
        temporary = path.with_suffix(f'.{uuid.uuid4().hex}.tmp')
        try:
            with temporary.open('wb') as stream:
                np.save(stream, array)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
