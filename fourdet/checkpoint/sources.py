"""Finds a checkpoint on the disk, in the package or at a URL, and reads it without running code."""

import argparse
import hashlib
import os
import pickle
import re
import zipfile
from pathlib import Path
from typing import Any

import torch
from mmengine.logging import print_log

from fourdet.errors import FourdetError
from fourdet.io.atomic import atomic_path
from fourdet.io.cache import cache_root
from fourdet.io.decoding import check_limit, decoding
from fourdet.io.download import fetch
from fourdet.io.progress import Notice
from fourdet.io.sources import reading

WEIGHTS_ROOT = Path(__file__).parents[1] / 'weights'
_REMOTE = re.compile(r'[\w:+-]{2,}://')
_DIRECTORY_ATTRIBUTE = 0x10


def read_data(path: str | Path) -> Any:
    """Load what ``torch.save`` wrote, on the CPU. Only tensors and plain values are accepted."""
    return _load(require_file(path), path)


def _load(path: Path, name: str | Path) -> Any:
    with reading(name), path.open('rb') as file:
        check_limit('UNPACKED_BYTES', path.stat().st_size)
        if file.read(4) == b'PK\x03\x04':  # Files from before torch 1.6 are not zips.
            _check_zip(path)
        file.seek(0)
        # The methods' original training scripts store their arguments as a Namespace.
        with decoding('checkpoint'), torch.serialization.safe_globals([argparse.Namespace]):
            try:
                return torch.load(file, map_location='cpu', weights_only=True, mmap=False)
            except pickle.UnpicklingError:  # torch's message advises loading it unsafely.
                pass
    raise FourdetError(
        f'{name} is not a checkpoint, or holds a pickled object. For safety, fourdet reads only '
        'tensors and plain values.'
    )


def _check_zip(path: Path) -> None:
    """Check the unpacked size and the checksums, because ``torch.load`` checks neither."""
    with decoding('checkpoint'):
        archive = zipfile.ZipFile(path)
    with archive:
        members = archive.infolist()
        check_limit('UNPACKED_BYTES', sum(member.file_size for member in members))
        with decoding('checkpoint'):
            damaged = archive.testzip()
    # torch skips a file that is marked as a folder, and leaves its tensor uninitialised.
    marked = (x.filename for x in members if x.file_size and x.external_attr & _DIRECTORY_ATTRIBUTE)
    if damaged := damaged or next(marked, None):
        raise ValueError(
            f'its part {damaged} is damaged. Use another copy or an earlier checkpoint'
        )


def shipped_weights() -> dict[str, Path]:
    """The checkpoints that come with the package, by name."""
    return {path.stem: path for path in sorted(WEIGHTS_ROOT.glob('*.pth'))}


def require_local(path: str | Path | None, key: str) -> None:
    """Refuse a folder such as ``s3://bucket``, which would become a local ``s3:/bucket``."""
    if _REMOTE.match(str(path)):
        raise FourdetError(
            f'{key}={path} is a remote folder. A run locks its folder and renames files in it, so '
            'give a local or a mounted folder, and upload the checkpoints afterwards.'
        )


def require_file(path: str | Path) -> Path:
    """Return the checkpoint's local path, or raise an error that lists the checkpoints near it.

    A work directory means its latest checkpoint. An http(s) URL is downloaded into the cache on
    first use. The name of shipped weights means those weights, unless there is a local checkpoint
    with the same name.
    """
    if re.match('https?://', str(path), re.IGNORECASE):
        return _download(str(path))
    if _REMOTE.match(str(path)):
        raise FourdetError(
            f'Cannot fetch {path}, because only http(s) URLs are supported. Download the file, and '
            'give its local path.'
        )
    shipped, name, path = shipped_weights(), str(path), Path(path).expanduser()
    if path.is_dir():
        path = _latest_in(path) or path
    if name in shipped and not path.is_file():
        return shipped[name]
    if not path.is_file():
        folder = path if path.is_dir() else path.parent
        others = sorted(file.name for file in folder.glob('*.pth'))
        advice = f'{folder} contains {", ".join(others)}.' if others else 'Check the path.'
        raise FourdetError(
            f'There is no checkpoint file {path}. {advice} '
            'Training saves its checkpoints in work_dirs/<config name>/. '
            f'The weights that come with fourdet are named {", ".join(shipped)}.'
        )
    return path


def training_order(checkpoint: Path) -> list[int]:
    """A sort key for a run's checkpoints. It uses their names, since copying changes file dates."""
    return list(map(int, re.findall(r'\d+', checkpoint.name)))


def _latest_in(work_dir: Path) -> Path | None:
    """The checkpoint that training wrote last, even if the folder has moved since."""
    pointer = work_dir / 'last_checkpoint'
    if pointer.is_file():
        written = Path(pointer.read_text('utf-8', 'replace').replace('\0', '').strip())
        # The checkpoint hook's out_dir may be another folder.
        places = [work_dir / written.name, written]
        return next((place for place in places if os.path.isfile(place)), places[0])
    numbered = [*work_dir.glob('epoch_*.pth'), *work_dir.glob('iter_*.pth')]
    return max(numbered, key=training_order, default=None)


def _download(url: str) -> Path:
    path = cache_root() / 'downloads' / f'{hashlib.sha256(url.encode()).hexdigest()[:32]}.pth'
    if path.is_file():
        return path
    print_log(Notice(f'Downloading {url} to {path}'), 'current')
    with atomic_path(path) as temporary:
        fetch(url, temporary, 'Downloading')
        _load(temporary, url)  # Otherwise an error page would stay in the cache.
    return path
