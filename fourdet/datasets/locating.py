"""Finds a dataset's files on this machine, and reports what is missing or was not read."""

import logging
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

from mmengine.logging import print_log

from fourdet.errors import FourdetError
from fourdet.io.archives import RAR_OR_7Z, ZIP_OR_TAR, is_archive, unpacked, unpacking_command
from fourdet.io.listing import describe_unread, find_first, unread_files, visible_entries
from fourdet.io.progress import Notice

from .info import VideoInfo
from .origins import ORIGINS, default_folder

if TYPE_CHECKING:
    from .base import VideoDataset

SECOND_COPY = 'the same video is read from another place'
"""The usual reason for leaving out a file or folder whose name the dataset has already found."""


def find_root(data_root: str | Path | None, folder: str, cache_root: str | Path | None) -> Path:
    """Return the folder to read. A zip or tar file is first unpacked into the cache.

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


def find_videos(
    dataset: 'VideoDataset', given_root: str | Path | None, cache_root: str | Path | None
) -> list[VideoInfo]:
    """List the dataset's videos that exist, and log what is missing and what was not read.

    If the dataset's folder has archives and no videos, this unpacks the archives and points the
    dataset's ``data_root`` at their contents.

    Args:
        given_root: The path as the user wrote it, for messages.
    """
    listed = dataset.list_videos()
    if not listed and (root := _unpack_archives_in(dataset.data_root, dataset.folder, cache_root)):
        given_root, dataset.data_root = dataset.data_root, root
        listed = dataset.list_videos()
    videos: list[VideoInfo] = []
    absent: list[VideoInfo] = []
    for info in listed:
        (videos if info.path is None or info.path.exists() else absent).append(info)
    if not videos:
        raise _missing_data_error(dataset, given_root)
    if len(videos) != (full_size := dataset.full_size() or len(listed)):
        warn_of_size(dataset, len(videos), full_size, 'videos', absent[0].path if absent else None)
    if unread := _describe_unread(dataset):
        print_log(Notice(f'{dataset.data_root}: {unread}'), 'current')
    return videos


def warn_of_size(
    dataset: 'VideoDataset', found: int, expected: int, things: str, missing: Path | None = None
) -> None:
    """Warn that a split has more or fewer ``things``, such as videos, than the published one."""
    example = f' For example, {missing} is missing.' if missing else ''
    print_log(
        f'{dataset.data_root} holds {found:,} {things} of the {dataset.split} split, which should '
        f'have {expected:,}.{example} Your scores will not be comparable with published ones.',
        'current',
        logging.WARNING,
    )


def _describe_unread(dataset: 'VideoDataset') -> str:
    """Count what the dataset leaves out of its folder, in one line that may be empty."""
    root = dataset.data_root
    if not root.is_dir() or (known := dataset.known_files()) is None:
        return ''

    def reason(path: Path) -> str | None:
        return known.get(path) or dataset.why_unread(path)

    # A skipped folder is counted as a whole, because listing its frames could take minutes.
    folders = defaultdict(list)
    for path, why in known.items():
        if why and path.is_dir():
            folders[why].append(path)
    counted = [path for path, why in known.items() if not why or path.is_dir()]
    parts = [describe_unread(unread_files(root, counted, reason))]
    for why, paths in folders.items():
        count = '1 folder (' if len(paths) == 1 else f'{len(paths):,} folders (such as '
        parts.append(f'Not read: {count}{paths[0].relative_to(root).as_posix()}): {why}')
    return '. '.join(filter(None, parts))


def _missing_data_error(dataset: 'VideoDataset', given_root: str | Path | None) -> FourdetError:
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
        f'The demo/ recipes need no data. {_describe_unread(dataset)}'.rstrip()
    )


def _unpack_archives_in(root: Path, folder: str, cache_root: str | Path | None) -> Path | None:
    """Unpack a folder's zip and tar files, if it is named after the dataset or has nothing else."""
    entries = visible_entries(root) if root.is_dir() else []
    archives = [path for path in entries if is_archive(path, ZIP_OR_TAR)]
    if archives and (archives == entries or (root.parent / folder).resolve() == root):
        return _unpacked(archives, folder, cache_root)
    return None


def _unpacked(archives: list[Path], folder: str, cache_root: str | Path | None) -> Path:
    root = unpacked(archives, cache_root, merge=folder in ORIGINS)
    print_log(f'Reading {archives[0].name} from {root}', 'current')
    # Benchmarks search at any depth, but other datasets expect their files at the top. For those,
    # step into any folders that only wrap the data.
    while folder not in ORIGINS and not (folder and (root / folder).is_dir()):
        if len(entries := visible_entries(root)) != 1 or not entries[0].is_dir():
            break
        root = entries[0]
    return root


def _how_to_unpack(archive: Path, target: Path) -> str:
    return (
        f'fourdet cannot read {archive.name}. Unpack it with this command, and then pass '
        f'--data-root {target}:\n  {unpacking_command(archive, target)}'
    )
