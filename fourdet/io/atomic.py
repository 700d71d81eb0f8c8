"""Writes a file completely or not at all, and removes what killed processes left behind."""

import functools
import os
import re
import socket
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fourdet.errors import FourdetError

_TEMPORARY = re.compile(r'.+\.(?P<machine>[0-9a-f]{8})-(?P<process>\d{1,9})-[0-9a-f]{8}\.tmp')
# We cannot tell whether a process on another machine is alive, so we go by its file's age.
_ABANDONED_AFTER_SECONDS = 3600


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Give a temporary path to write to, which replaces ``path`` once it is safely on disk."""
    try:
        with replacing(Path(path)) as temporary:
            yield temporary
            # Without this, a power cut could leave an empty file under the final name.
            with temporary.open('rb+') as written:
                os.fsync(written.fileno())
    except OSError as error:
        raise FourdetError(f'Cannot write {path}: {error.strerror or error}.') from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a unique temporary path, and rename it to ``path`` unless the block raises."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_leftovers(path.parent.absolute())
    temporary = Path(f'{path}.{_machine()}-{os.getpid()}-{uuid.uuid4().hex[:8]}.tmp')
    try:
        yield temporary
        temporary.replace(path)
    finally:
        with suppress(OSError):
            temporary.unlink()


@functools.cache  # Only once per folder, because a cache may hold 100,000 files.
def _remove_leftovers(folder: Path) -> None:
    for path in folder.glob('*.tmp'):
        with suppress(OSError):
            if (name := _TEMPORARY.fullmatch(path.name)) and (
                (name['machine'] == _machine() and not _is_alive(int(name['process'])))
                or time.time() - path.stat().st_mtime > _ABANDONED_AFTER_SECONDS
            ):
                path.unlink()


@functools.cache
def _machine() -> str:
    """Identify this machine or container, within which process ids are unique."""
    place = socket.gethostname()
    with suppress(OSError):
        place += os.readlink('/proc/self/ns/pid')
    return f'{zlib.crc32(place.encode()):08x}'


def _is_alive(process: int) -> bool:
    try:
        import psutil
    except ImportError:
        return True  # Without psutil, only a file's age shows that it was abandoned.
    try:
        return psutil.Process(process).status() != psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return not isinstance(error, psutil.NoSuchProcess)
