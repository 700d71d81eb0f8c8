"""Finds the recordings in a user's folder."""

from collections.abc import Container, Iterable, Iterator, Mapping
from pathlib import Path

from . import sidecars
from .formats.bags import is_bag
from .listing import visible_entries
from .manifest import is_manifest
from .sources import Source, why_not_data


def find_recordings(root: Path, source: Source) -> dict[Path, tuple[Path, ...]]:
    """Find the recordings under ``root``, in natural order.

    A recording is a folder of at least two frames, the folder of a ROS 2 bag, or a file that holds
    many frames.

    Returns:
        The path of each recording, with the other files that reading it depends on.
    """
    return dict(_walk(root, source, set()))


def files_of(found: Mapping[Path, Iterable[Path]]) -> set[Path]:
    """Return all the files that belong to the recordings from :func:`find_recordings`."""
    return {*filter(Path.is_file, found), *(file for files in found.values() for file in files)}


def why_left_out(path: Path, recordings: Container[Path]) -> str:
    """Say why a file belongs to none of the ``recordings`` that :func:`find_recordings` found."""
    if why := why_not_data(path):
        return why
    if any(folder in recordings for folder in path.parents):
        return "the recording's frames have another suffix, name or folder"
    return 'taken for a single frame or for notes, not for a recording'


def lists_recordings(path: Path, root: Path, manifest: str | Path | None = None) -> bool:
    """Whether a file under ``root`` is a manifest rather than a recording."""
    if manifest is not None and path == root / manifest:
        return True
    return path.parent == root and path.suffix.lower() in ('.csv', '.tsv') and is_manifest(path)


def _walk(folder: Path, source: Source, seen: set[Path]) -> Iterator[tuple[Path, tuple[Path, ...]]]:
    if (real := folder.resolve()) in seen or folder.name in ('lost+found', 'oxts'):
        return  # Symbolic links may form a loop, and KITTI's GPS records in oxts look like points.
    seen.add(real)
    entries, home = visible_entries(folder), source.frame_folder(folder)
    if is_bag(folder):
        yield folder, tuple(entries)
        return
    frames = source.frame_files(home)
    if len(frames) > 1:
        notes = [sidecars.metadata_beside(x) for x in frames if x.suffix.lower() == '.raw']
        yield folder, (*frames, *sidecars.sidecar_files(home), *filter(Path.is_file, notes))
        if home != folder:  # Its other subfolders, such as image_2, belong to this recording too.
            return
    videos = set() if len(frames) > 1 else set(source.video_files(folder)) - set(frames)
    for entry in entries:
        if entry.is_dir():
            if not (frames and entry.name == sidecars.LABELS):
                yield from _walk(entry, source, seen)
        elif entry in videos:
            poses = sidecars.poses_beside(entry)
            yield entry, (poses,) if poses.is_file() else ()
