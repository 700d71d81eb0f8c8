"""Unpacks zip and tar files into folders that appear whole or not at all."""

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
    """Whether a file is named as ``ZIP_OR_TAR`` or ``RAR_OR_7Z`` says."""
    return bool(re.fullmatch(kind, path.name, re.IGNORECASE)) and path.is_file()


def unpacking_command(archive: Path, folder: Path) -> str:
    """The shell command that unpacks a RAR or 7z file, which Python cannot read."""
    source, target = shlex.quote(str(archive)), shlex.quote(str(folder))
    if archive.suffix.lower() == '.rar':
        return f'mkdir -p {target} && bsdtar -xf {source} -C {target}'
    return f'7z x {source} -o{target}'


def unpacked(archives: Sequence[Path], root: str | Path | None, merge: bool) -> Path:
    """A folder in the cache ``root`` with the archives' files, and those of archives inside them.

    They are unpacked on first use, and again when one of them changes.

    Args:
        merge: The archives are parts of one tree of folders. Otherwise each gets a folder of its
            own name, so that files of the same name do not replace each other.
    """

    def folder_for(archive: Path, parent: Path) -> Path:
        return parent if merge else parent / archive.stem.removesuffix('.tar')

    target = cache_root(root).resolve() / 'unpacked' / FrameCache.key(archives, merge)
    if target.is_dir():
        return target
    try:
        with new_folder(target) as folder:
            if target.is_dir():  # Another process was quicker.
                return target
            for archive in archives:
                unpack(archive, folder_for(archive, folder), source=str(archive))
            for _ in range(_MOST_NESTED):
                for inner in [x for x in sorted(folder.rglob('*')) if is_archive(x, ZIP_OR_TAR)]:
                    source = f'{inner.name} in {", ".join(map(str, archives))}'
                    # Out of the way first, since it may hold a file of its own name.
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
    """A hidden folder, which is renamed to ``target`` if the block fills it and does not raise.

    Processes take turns, so the block should first check whether ``target`` is now there.
    """
    from filelock import FileLock

    target.parent.mkdir(parents=True, exist_ok=True)
    partial, lock = (target.with_name(f'.{target.name}.{end}') for end in ('partial', 'lock'))
    with FileLock(lock):
        shutil.rmtree(partial, ignore_errors=True)  # What a killed process left.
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
    """Write the files of a zip or tar file into a folder.

    Args:
        source: What to call the archive in an error.
        rename: Gives each file's path in the folder, or None to leave the file out.
    """
    size = archive.stat().st_size
    with archive.open('rb') as stream, progress_bar(f'Unpacking {archive.name}', size) as bar:
        try:
            for name, content in _files_in(stream):
                path = PurePosixPath(name.replace('\\', '/'))
                if path.is_absolute() or '..' in path.parts or ':' in name[:2]:
                    raise FourdetError(f'{source} has a file outside its own folder: {name}')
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
        except RuntimeError as error:  # A password, or a compression that Python lacks.
            raise FourdetError(f'Cannot unpack {source} ({error}). Unpack it yourself.') from error


def _files_in(stream: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    is_tar = tarfile.is_tarfile(stream)
    stream.seek(0)
    if is_tar:
        with tarfile.open(fileobj=stream) as tar:
            for member in tar:
                if (member.isfile() or member.islnk()) and (content := tar.extractfile(member)):
                    yield member.name, content
            tar.fileobj.read(2**20)  # The checksum of a compressed tar follows its last file.
    else:
        with zipfile.ZipFile(stream) as zipped:
            for entry in zipped.infolist():
                if not entry.is_dir():
                    with zipped.open(entry) as content:
                        yield entry.filename, content
