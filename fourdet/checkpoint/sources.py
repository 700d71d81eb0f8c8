"""Finds a checkpoint's file: on the disk, in the package, or by downloading it to the cache."""

import hashlib
import http.client
import os
import re
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mmengine.logging import print_log

from fourdet.errors import FourdetError
from fourdet.io.atomic import atomic_path
from fourdet.io.cache import cache_root
from fourdet.io.progress import Notice

from .unpickling import unpickle

WEIGHTS_ROOT = Path(__file__).parents[1] / 'weights'
_MOST_DOWNLOADED_BYTES = 16 * 2**30
_TIMEOUT_SECONDS = 60
_REMOTE = re.compile(r'[\w:+-]{2,}://')


def read_data(path: str | Path) -> Any:
    """What ``torch.save`` wrote, on the CPU, if it holds nothing but data."""
    return unpickle(require_file(path), path)


def shipped_weights() -> dict[str, Path]:
    """The checkpoints that come with the package, by name."""
    return {path.stem: path for path in sorted(WEIGHTS_ROOT.glob('*.pth'))}


def require_local(path: str | Path | None, key: str) -> None:
    """Refuse a folder such as ``s3://bucket``, which would become a local ``s3:/bucket``."""
    if _REMOTE.match(str(path)):
        raise FourdetError(
            f'{key}={path} is remote. A run locks its folder and renames files into it, so it '
            'needs a local or a mounted one. Copy the checkpoints from there.'
        )


def require_file(path: str | Path) -> Path:
    """The checkpoint's local path, or an error that lists the checkpoints near it.

    A work directory stands for its latest checkpoint. An http(s) URL is downloaded once, and then
    found in the cache. The name of shipped weights stands for those, unless a local checkpoint has
    that name.
    """
    if re.match('https?://', str(path), re.IGNORECASE):
        return _download(str(path))
    if _REMOTE.match(str(path)):
        raise FourdetError(f'Cannot fetch {path}: only http(s) URLs are downloaded. Copy it here.')
    shipped, name, path = shipped_weights(), str(path), Path(path).expanduser()
    if path.is_dir():
        path = _latest_in(path) or path
    if name in shipped and not path.is_file():
        return shipped[name]
    if not path.is_file():
        folder = path if path.is_dir() else path.parent
        others = sorted(file.name for file in folder.glob('*.pth'))
        advice = f'{folder} holds {", ".join(others)}.' if others else 'Check the path.'
        raise FourdetError(
            f'There is no checkpoint file {path}. {advice} '
            'Training writes them to work_dirs/<config name>/. '
            f'Those that come with fourdet are named {", ".join(shipped)}.'
        )
    return path


def training_order(checkpoint: Path) -> list[int]:
    """Sorts a run's checkpoints by their epoch and iteration, which copying does not change."""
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
        with temporary.open('wb') as file:
            file.writelines(_fetch(url))
        unpickle(temporary, url)  # Or an error page would stay in the cache.
    return path


def _fetch(url: str) -> Iterator[bytes]:
    opener = urllib.request.OpenerDirector()  # The default one also follows a redirect to FTP.
    for handler in (
        urllib.request.ProxyHandler,
        urllib.request.HTTPHandler,
        urllib.request.HTTPSHandler,
        urllib.request.HTTPRedirectHandler,
        urllib.request.HTTPErrorProcessor,
        urllib.request.HTTPDefaultErrorHandler,
        urllib.request.UnknownHandler,
    ):
        opener.add_handler(handler())
    try:
        with opener.open(url, timeout=_TIMEOUT_SECONDS) as response:
            promised, received = response.length or 0, 0
            while max(promised, received) <= _MOST_DOWNLOADED_BYTES:
                if not (chunk := response.read(2**20)):
                    if received < promised:
                        raise ValueError(f'it broke off after {received:,} of {promised:,} bytes')
                    return
                received += len(chunk)
                yield chunk
            raise ValueError(
                f'it has over {_MOST_DOWNLOADED_BYTES:,} bytes. Download it, and give its path'
            )
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise FourdetError(f'Cannot download {url}: {error}.') from error
