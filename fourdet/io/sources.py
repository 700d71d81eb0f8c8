"""Finds the recordings in a user's folder, and the files that hold each one's frames."""

import re
import warnings
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from ..io import sidecars
from .columns import Columns, Frame, FrameBlock, no_points
from .decoding import check_limit, reading
from .formats import CONVERSIONS, FORMATS, Holds, format_of, suffix_of
from .formats.bags import is_bag
from .formats.ros import bag_frames
from .frame_times import read_times
from .listing import NUMBER, describe_unread, unread_files, visible_entries
from .manifest import is_manifest
from .poses import Poses, read_poses
from .settings import ReaderSettings

SUFFIXES = tuple(suffix for suffix in FORMATS if suffix.startswith('.'))
"""The suffixes of all the files that can be read."""
_SAMPLED_FILES = 5
_TIME_IN_NAME = re.compile(r'\d{10}|\d\.\d')


def is_data_file(path: Path) -> bool:
    """Whether a file may be a frame or a recording. Colour images and notes are neither."""
    if (known := FORMATS.get(suffix_of(path))) is None or not path.is_file():
        return False
    # The suffix is tried first, which saves opening each of a lidar's thousands of scans.
    return known.is_data(path) or _holds(path) is not known.holds


def why_not_data(path: Path) -> str | None:
    """Say why a file can be neither a frame nor a recording, or return None if it can."""
    if (suffix := suffix_of(path)) in FORMATS:
        return None if is_data_file(path) else 'no points or depths were found'
    if suffix in CONVERSIONS:
        return f'{suffix} is not supported. {CONVERSIONS[suffix]}'
    return f'{suffix or "a name without a suffix"} is not a supported format'


def _holds(path: Path) -> Holds | None:
    known = format_of(path)
    return known.holds if known else None


def _may_list_times(path: Path) -> bool:
    """Whether a file's name, or its header of two or three columns, speaks of times."""
    header = b''
    if path.suffix.lower() in ('.csv', '.tsv', '.txt') and not NUMBER.search(path.stem):
        with path.open('rb') as stream:
            header = stream.readline(200).lower()
    is_narrow = len(re.split(b'[,;\t]', header)) in (2, 3)
    return bool(re.search('(?i)times|stamp', path.stem)) or (is_narrow and b'time' in header)


def _warn_of_files_beside(frames: list[Path], timed: bool) -> None:
    """Warn of files that seem to be more frames with another suffix, or to hold missing times."""
    stems, form = {path.stem for path in frames}, NUMBER.sub('0', frames[0].stem)
    others = sorted(set(visible_entries(frames[0].parent)).difference(frames))
    # Colour images and labels have the names of the frames that they go with.
    companions = {path.suffix for path in others if path.stem in stems}
    for path in others:
        if path.suffix in companions or not path.is_file():
            continue
        is_alike = NUMBER.sub('0', path.stem) == form and not _TIME_IN_NAME.search(path.stem)
        if is_alike and suffix_of(path) != suffix_of(frames[0]):
            advice = f'It is named like a frame, but most frames are {frames[0].suffix} files'
        elif not timed and _may_list_times(path):
            advice = "If it has the frames' times, save them as a table named timestamps.txt"
        else:
            continue
        warnings.warn(f'{path} is not read. {advice}.', stacklevel=1)
        return


@dataclass(frozen=True)
class Source:
    """Finds and decodes the frames of files and folders.

    Attributes:
        settings: The reader's settings.
        labelled: If a folder has label files, require one for every frame.
    """

    settings: ReaderSettings = ReaderSettings()
    labelled: bool = False

    def blocks(self, path: Path) -> Iterator[Frame | FrameBlock]:
        """Yield a recording's frames one at a time or, for a table, all in one block."""
        with reading(path):
            if is_bag(path) and path.is_dir():
                yield from bag_frames(path, self.settings)
            elif path.is_dir():
                yield from self._of_folder(self.frame_folder(path))
            else:
                yield from self._of_file(path)

    def frames(self, path: Path) -> Iterator[Frame]:
        """Yield a recording's frames one at a time."""
        return (frame for block in self.blocks(path) for frame in block.frames())

    def poses(self, path: Path) -> Poses | None:
        """Read the poses of a recording. A file that holds a single frame needs none."""
        listing = sidecars.poses_beside(path)
        if path.is_dir() and not listing.exists():
            found = sidecars.find_sidecar(self.frame_folder(path), sidecars.POSES)
            listing = found or path / sidecars.POSES[0]
        if path.is_file() and self._is_lone_frame(path):
            return None
        if not listing.exists():
            raise ValueError(
                f'its poses should be in {listing}, which is missing. Pass --no-poses to read it '
                'without them'
            )
        return read_poses(listing, self.settings)

    def video_files(self, folder: Path) -> list[Path]:
        """List the files in a folder that may each be a whole recording.

        Beside recordings in another format, a plain text file is taken for notes or another
        sensor's log, unless it is named like them, as ``take2.txt`` is beside ``take1.csv``.
        """
        files = filter(is_data_file, visible_entries(folder))
        candidates = [path for path in files if _holds(path) is not Holds.FRAME]
        others = [path for path in candidates if _holds(path) is not Holds.USUALLY_FRAME]
        stems = {
            x.stem for x in others if suffix_of(x) not in ('.csv', '.tsv') or not is_manifest(x)
        }
        if forms := {NUMBER.sub('0', stem) for stem in stems}:
            candidates = [
                path
                for path in candidates
                if _holds(path) is not Holds.USUALLY_FRAME
                or (path.stem not in stems and NUMBER.sub('0', path.stem) in forms)
            ]
        return [path for path in candidates if not self._is_lone_frame(path)]

    def frame_folder(self, folder: Path) -> Path:
        """Return the folder that holds the frames: this one, or a subfolder such as ``depth``."""
        parts = sidecars.frame_folders_in(folder)
        filled = (part for part in (folder, *parts) if self.frame_files(part))
        return next(filled, folder) if parts else folder

    def frame_files(self, folder: Path) -> list[Path]:
        """List a folder's frames in order, or nothing if its files are not single frames.

        Only files of the folder's most common format count.
        """
        files = list(filter(is_data_file, visible_entries(folder)))
        files = [path for path in files if NUMBER.search(path.stem)] or files
        if not files:
            return []
        suffix = Counter(map(suffix_of, files)).most_common(1)[0][0]
        files = [path for path in files if suffix_of(path) == suffix]
        if (holds := _holds(files[0])) is Holds.FRAME:
            return files
        if holds is Holds.RECORDING:
            return []
        # The first file could be a recording of just one frame, so look at the largest ones too.
        largest = sorted(files[1:], key=lambda path: -path.stat().st_size)[: _SAMPLED_FILES - 1]
        readable = False
        for many in map(self._has_many, [files[0], *largest]):
            if many:
                return []
            readable |= many is not None
        return files if readable else []

    def _is_lone_frame(self, path: Path) -> bool:
        """Whether a file is a single frame, rather than a recording that is one frame long."""
        if _holds(path) is Holds.USUALLY_FRAME:
            return self._has_many(path) is False
        return _holds(path) is Holds.FRAME

    def _has_many(self, path: Path) -> bool | None:
        """Whether a file has several frames, or None if it is faulty. Reading reports the fault."""
        try:
            return len(self._first_frames(path)) > 1
        except (ValueError, OSError):
            return None

    def _first_frames(self, path: Path) -> list[Frame]:
        return list(islice((frame for block in self._of_file(path) for frame in block.frames()), 2))

    def _of_file(self, path: Path) -> Iterator[Frame | FrameBlock]:
        check_limit('FILE_BYTES', path.stat().st_size)
        if (known := format_of(path)) is None:
            raise ValueError(f'{why_not_data(path)}. The formats are {", ".join(SUFFIXES)}')
        return known.frames(path, self.settings)

    def _of_folder(self, folder: Path) -> Iterator[Frame]:
        if not (files := self.frame_files(folder)):
            for path in islice(filter(is_data_file, visible_entries(folder)), 1):
                next(self.blocks(path), None)  # If the first file is faulty, report its fault.
            whole = 'taken for whole recordings, which must be read one by one'
            unread = unread_files(folder, (), lambda path: why_not_data(path) or whole)
            fault = f'it is not a folder with one file per frame. {describe_unread(unread)}'
            raise ValueError(fault.strip('. '))
        check_limit('FRAMES', len(files))
        numbers, times, unitless = sidecars.numbers_and_times(files)
        if listing := sidecars.find_times(folder):
            with reading(listing):
                listed, unitless = read_times(listing, files, numbers, self.settings)
                times = list(listed)
        _warn_of_files_beside(files, timed=times[0] is not None)
        labels = sidecars.find_sidecar(folder, (sidecars.LABELS,))
        size = None
        for path, number, time in zip(files, numbers, times, strict=True):
            with reading(path):
                frames = self._first_frames(path) or [Frame(no_points())]
                if len(frames) > 1:
                    raise ValueError(
                        f'it holds several frames, but {files[0].name} holds only one. If it is '
                        'one frame with a time for each point, pass --frame-column file'
                    )
                size = size or frames[0].guessed_size
                if frames[0].guessed_size not in (None, size):
                    raise ValueError(
                        f'its width and height seem to be {frames[0].guessed_size}, but those of '
                        f'the frames before it {size}. One of the files may be truncated'
                    )
            columns = self._with_labels(frames[0].columns, path, labels)
            if time is None:
                yield frames[0]._replace(columns=columns, number=number)
            else:
                yield Frame(columns, number, time, unitless)

    def _with_labels(self, columns: Columns, frame: Path, folder: Path | None) -> Columns:
        if folder is None:
            return columns
        path, points = folder / f'{frame.stem}.label', len(columns['x'])
        with reading(path):
            if not path.is_file():
                if self.labelled and points and 'label' not in columns:
                    raise ValueError(f'it is missing, so {frame.name} has no labels')
                return columns
            if len(labels := sidecars.read_point_labels(path)) != points:
                raise ValueError(
                    f'it has {len(labels):,} labels for {points:,} points. Either this file or '
                    f'{frame} is truncated, or they belong to different scans'
                )
        return {**columns, 'label': labels}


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
