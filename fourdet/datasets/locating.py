"""Finds a dataset's folder from ``data_root``, and says how to get the data if there is none."""

from pathlib import Path
from typing import TYPE_CHECKING

from mmengine.logging import print_log

from fourdet.errors import FourdetError
from fourdet.io.archives import RAR_OR_7Z, ZIP_OR_TAR, is_archive, unpacked, unpacking_command
from fourdet.io.listing import find_first, visible_entries

from .origins import ORIGINS, default_folder

if TYPE_CHECKING:
    from .base import VideoDataset


def find_root(data_root: str | Path | None, folder: str, cache_root: str | Path | None) -> Path:
    """The folder to read. A zip or tar file is first unpacked into the cache.

    Args:
        folder: The usual name of the dataset's folder, or '' if it has none.
    """
    if data_root is None:
        return default_folder(folder).resolve()
    root = Path(data_root).expanduser()
    if is_archive(root, RAR_OR_7Z):
        raise FourdetError(_how_to_unpack(root, default_folder(folder or root.stem)))
    if is_archive(root, ZIP_OR_TAR):
        root = _unpacked([root], folder, cache_root)
    return (root / folder if (root / folder).is_dir() else root).resolve()


def unpack_archives_in(root: Path, folder: str, cache_root: str | Path | None) -> Path | None:
    """The contents of the zip and tar files in a folder that is meant for this dataset alone."""
    entries = visible_entries(root) if root.is_dir() else []
    archives = [path for path in entries if is_archive(path, ZIP_OR_TAR)]
    if archives and (archives == entries or (root.parent / folder).resolve() == root):
        return _unpacked(archives, folder, cache_root)
    return None


def missing_data_error(dataset: 'VideoDataset', given_root: str | Path | None) -> FourdetError:
    """The error for a dataset that found no videos in its ``data_root``."""
    root, folder = dataset.data_root, dataset.folder
    shown = given_root if given_root and root.is_dir() else root
    fault = f'The {dataset.name} folder {shown} does not exist.'
    if root.exists():
        fault = f'{shown} holds no {dataset.name} videos of the {dataset.split} split.'
    if (packed := find_first(root, RAR_OR_7Z)) and packed.is_file():
        return FourdetError(f'{fault} {_how_to_unpack(packed, default_folder(folder))}')
    start = f'Run `fourdet download {folder}`, or point' if folder in ORIGINS else 'Point'
    return FourdetError(
        f'{fault} {start} --data-root at a folder, zip or tar with {dataset.layout}. '
        'The demo/ recipes need no data.'
    )


def _unpacked(archives: list[Path], folder: str, cache_root: str | Path | None) -> Path:
    root = unpacked(archives, cache_root, merge=folder in ORIGINS)
    print_log(f'Reading {archives[0].name} from {root}', 'current')
    # A benchmark's reader searches at any depth. Others expect their files at the top.
    while folder not in ORIGINS and not (folder and (root / folder).is_dir()):
        if len(entries := visible_entries(root)) != 1 or not entries[0].is_dir():
            break
        root = entries[0]
    return root


def _how_to_unpack(archive: Path, target: Path) -> str:
    return (
        f'fourdet cannot read {archive.name}. Unpack it, and then give --data-root {target}:\n'
        f'  {unpacking_command(archive, target)}'
    )
