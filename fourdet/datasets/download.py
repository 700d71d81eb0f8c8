"""Fetches a dataset's files from its repository, and checks them."""

import hashlib
import re
import tempfile
from pathlib import Path

import pooch

from fourdet.errors import FourdetError
from fourdet.io.archives import new_folder, unpack
from fourdet.io.download import fetch

from .origins import Repository


def download(repository: Repository, url: str, target: Path) -> None:
    """Download a zip or tar of the repository, and unpack its dataset into ``target``.

    The folder must be new or empty. It is filled only after :func:`find_fault` has passed.
    """
    try:
        with new_folder(target) as folder:
            if holds_files(target):  # Another process has downloaded it in the meantime.
                return
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                archive = Path(scratch, f'{target.name}.zip')
                advice = 'Nothing was kept. Try again, or give another address with --url.'
                fetch(url, archive, f'Downloading {archive.name}', advice)
                unpack(archive, folder, url, lambda path: _kept_name(repository, path))
            if fault := find_fault(repository, folder):
                raise FourdetError(
                    f'The download from {url} {fault}. Nothing was kept. Try again, or give '
                    'another address with --url.'
                )
    except OSError as error:
        raise FourdetError(
            f'Cannot write {target}: {error.strerror or error}. Nothing was kept. Free some '
            'space, or choose another folder with --data-root.'
        ) from error


def holds_files(folder: Path) -> bool:
    return folder.exists() and any(folder.iterdir())


def find_fault(repository: Repository, folder: Path) -> str | None:
    """Describe how a folder differs from the repository's dataset, or return None if it matches."""
    named = {_kept_name(repository, path.as_posix()): path for path in folder.rglob('*')}
    files = {name: path for name, path in named.items() if name and path.is_file()}
    for pattern, least in repository.files.items():
        if (count := sum(bool(re.fullmatch(pattern, name)) for name in files)) < least:
            return f'has only {count:,} of the {least:,} files that match {pattern}'
    if repository.sha256:
        lines = ''.join(f'{pooch.file_hash(str(files[name]))}  {name}\n' for name in sorted(files))
        if (found := hashlib.sha256(lines.encode()).hexdigest()) != repository.sha256:
            return f'has the wrong checksum ({found[:12]}..., not {repository.sha256[:12]}...)'
    return None


def _kept_name(repository: Repository, path: str) -> str | None:
    match = re.search(rf'(?:^|/)({"|".join(repository.files)})$', path)
    return match[1] if match else None
