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
from .listing import find_named
from .progress import progress_bar

ZIP_OR_TAR = r'[^.].*\.(?:zip|tar|tgz|tar\.(?:gz|bz2|xz))'
RAR_OR_7Z = r'[^.].*\.(?:rar|7z|7z\.001)'
_MOST_NESTED = 3
_DAMAGE = (
    zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError,
)  # fmt: skip


def find_archives(root: Path, kind: str) -> list[Path]:
    """``root`` if it is an archive of this kind, or else those that lie under it."""
    if root.is_file():
        return [root] if re.fullmatch(kind, root.name, re.IGNORECASE) else []
    return [path for _, path in find_named(root, kind) if path.is_file()]


def unpacking_command(archive: Path, folder: Path) -> str:
    """The shell command that unpacks a RAR or 7z file, which Python cannot read."""
    source, target = shlex.quote(str(archive)), shlex.quote(str(folder))
    if archive.suffix.lower() == '.rar':
        return f'mkdir -p {target} && bsdtar -xf {source} -C {target}'
    return f'7z x {source} -o{target}'


def unpacked(archives: Sequence[Path], root: str | Path | None = None) -> Path:
    """A folder in the cache ``root`` with the archives' files, and those of archives inside them.

    They are unpacked on first use, and again when one of them changes.
    """
    target = cache_root(root).resolve() / 'unpacked' / FrameCache.key(archives, None)
    if target.is_dir():
        return target
    try:
        with new_folder(target) as folder:
            if target.is_dir():  # Another process was quicker.
                return target
            for archive in archives:
                unpack(archive, folder, source=str(archive))
            for _ in range(_MOST_NESTED):
                for inner in find_archives(folder, ZIP_OR_TAR):
                    source = f'{inner.name} in {", ".join(map(str, archives))}'
                    unpack(inner, inner.parent, source=source)
                    inner.unlink()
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
