"""Unpacks zip and tar files. The target folder appears only once it is complete."""

import gzip
import lzma
import re
import shlex
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import IO

from fourdet.errors import FourdetError

from .cache import FrameCache, cache_root
from .progress import progress_bar

ZIP_OR_TAR = r'[^.].*\.(?:zip|tar|tgz|tar\.(?:gz|bz2|xz))'
RAR_OR_7Z = r'[^.].*\.(?:rar|7z|7z\.001)'
_MOST_NESTED = 3
_DAMAGE = (
    zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError,
)  # fmt: skip


def is_archive(path: Path, kind: str) -> bool:
    """Whether a file's name matches ``kind``, which is ``ZIP_OR_TAR`` or ``RAR_OR_7Z``."""
    return bool(re.fullmatch(kind, path.name, re.IGNORECASE)) and path.is_file()


def unpacking_command(archive: Path, folder: Path) -> str:
    """Return the shell command that unpacks a RAR or 7z file, which Python cannot read."""
    source, target = shlex.quote(str(archive)), shlex.quote(str(folder))
    if archive.suffix.lower() == '.rar':
        return f'mkdir -p {target} && bsdtar -xf {source} -C {target}'
    return f'7z x {source} -o{target}'


def unpacked(archives: Sequence[Path], root: str | Path | None, merge: bool) -> Path:
    """Unpack archives, and any archives inside them, into the cache, and return that folder.

    They are unpacked on first use, and again whenever one of them changes.

    Args:
        archives: The zip or tar files.
        root: The cache folder, or None for the default.
        merge: The archives are parts of one tree, so unpack them into the same folder. Otherwise
            each gets a folder named after it, so that files with equal names do not collide.
    """

    def folder_for(archive: Path, parent: Path) -> Path:
        return parent if merge else parent / archive.stem.removesuffix('.tar')

    target = cache_root(root).resolve() / 'unpacked' / FrameCache.key(archives, merge)
    if target.is_dir():
        return target
    try:
        with new_folder(target) as folder:
            if target.is_dir():  # Another process has unpacked them in the meantime.
                return target
            for archive in archives:
                unpack(archive, folder_for(archive, folder), source=str(archive))
            for _ in range(_MOST_NESTED):
                for inner in [x for x in sorted(folder.rglob('*')) if is_archive(x, ZIP_OR_TAR)]:
                    source = f'{inner.name} in {", ".join(map(str, archives))}'
                    # Move it aside first, because it may contain a file with its own name.
                    moved = inner.rename(inner.with_name(f'.{inner.name}'))
                    unpack(moved, folder_for(inner, inner.parent), source=source)
                    moved.unlink()
    except OSError as error:
        raise FourdetError(
            f'Cannot unpack {archives[0]} into {target.parent}: {error.strerror or error}. '
            'Set FOURDET_CACHE to a writable folder with free space, or unpack it yourself.'
        ) from error
    return target


@contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """Give a hidden folder to fill, and rename it to ``target`` if the block succeeds.

    Only one process runs the block at a time, so the block should first check whether another has
    already made ``target``. If the block leaves the folder empty, nothing is renamed.
    """
    from filelock import FileLock

    target.parent.mkdir(parents=True, exist_ok=True)
    partial, lock = (target.with_name(f'.{target.name}.{end}') for end in ('partial', 'lock'))
    with FileLock(lock):
        shutil.rmtree(partial, ignore_errors=True)  # A killed process may have left it behind.
        partial.mkdir()
        try:
            yield partial
            if any(partial.iterdir()):
                if target.is_dir():
                    target.rmdir()  # This fails unless it is empty.
                partial.rename(target)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
            with suppress(OSError):
                lock.unlink()


def unpack(
    archive: Path, folder: Path, source: str, rename: Callable[[str], str | None] = str
) -> None:
    """Extract the files of a zip or tar file.

    Args:
        archive: The file to unpack.
        folder: Where to put its files.
        source: What to call the archive in an error message.
        rename: Maps a path in the archive to a path in the folder, or to None to skip the file.
    """
    size = archive.stat().st_size
    with archive.open('rb') as stream, progress_bar(f'Unpacking {archive.name}', size) as bar:
        try:
            for name, content in _files_in(stream):
                path = PurePosixPath(name.replace('\\', '/'))
                if path.is_absolute() or '..' in path.parts or ':' in name[:2]:
                    raise FourdetError(
                        f'{source} would unpack a file outside the target folder: {name}'
                    )
                if '__MACOSX' not in path.parts and (kept := rename(str(path))):
                    (folder / kept).parent.mkdir(parents=True, exist_ok=True)
                    with (folder / kept).open('wb') as file:
                        shutil.copyfileobj(content, file)
                bar.move_to(stream.tell())
        except _DAMAGE as error:
            raise FourdetError(
                f'{source} is cut off, damaged, or not a zip or tar file ({error}). '
                'Download it again.'
            ) from error
        # The archive needs a password, or uses a compression method that Python lacks.
        except RuntimeError as error:
            raise FourdetError(f'Cannot unpack {source} ({error}). Unpack it yourself.') from error


def _files_in(stream: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    is_tar = tarfile.is_tarfile(stream)
    stream.seek(0)
    if is_tar:
        with tarfile.open(fileobj=stream) as tar:
            for member in tar:
                if (member.isfile() or member.islnk()) and (content := tar.extractfile(member)):
                    yield member.name, content
            tar.fileobj.read(2**20)  # Read to the end, where a compressed tar has its checksum.
    else:
        with zipfile.ZipFile(stream) as zipped:
            for entry in zipped.infolist():
                if not entry.is_dir():
                    with zipped.open(entry) as content:
                        yield entry.filename, content
