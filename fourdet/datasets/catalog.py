"""Lists the recordings in a user's folder, with the labels from their paths or a manifest."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from fourdet.errors import FourdetError
from fourdet.io.listing import Unread, clean_name, describe_unread, unread_files, without_invisible
from fourdet.io.sources import (
    SUFFIXES,
    Source,
    files_of,
    find_recordings,
    lists_recordings,
    reading,
    why_left_out,
)
from fourdet.spec.segment import Segment

from .drafts import draft_files
from .intervals import column_labels
from .manifest import SPLIT_NAMES, Manifest, ManifestRow, read_manifest
from .selection import Selection, as_posix

NO_LABEL = 'no label was found in the folder names, the pattern or the manifest'
"""The reason for not reading the recordings in :attr:`Catalog.left_out`."""
_WILDCARDS = {'*': '[^/]*', '{label}': '(?P<label>[^/]+?)', '{group}': '(?P<group>[^/]+?)'}
_ANNOTATED = re.compile(r'(?i)((?:.*[/:])?(.+))\.(?:eaf|mp4|m4v|mov|avi|mkv|mpe?g|webm|wmv|wav)')
_ABOUT_THE_DATA = re.compile('(?i)licen[cs]e|readme')
_EVERYTHING = Selection()


@dataclass
class Entry:
    """A recording, named by its path in the data folder, or one of its tracks: ``path#1``."""

    name: str
    path: Path
    files: tuple[Path, ...]
    label: str | None = None
    group: str | None = None
    split: str | None = None
    segments: list[Segment] = field(default_factory=list)
    track: int | None = None

    @property
    def labels(self) -> list[str]:
        """The label of each of its segments, or else its own label, if it has one."""
        own = [] if self.label is None else [self.label]
        return [segment.label for segment in self.segments] or own

    @property
    def selected_by(self) -> str:
        """The text that patterns are matched against. A folder's ends with its frames' suffix."""
        is_folder = self.files and self.path in self.files[0].parents
        return f'{self.name}/{self.files[0].suffix}' if is_folder else self.name


@dataclass
class Catalog:
    """What a folder holds.

    Attributes:
        entries: The recordings that are used.
        left_out: The names of those that have no label, or do not match the pattern.
        deselected: Those that ``include`` or ``exclude`` leave out.
        manifest: What the manifest held, if there is one.
        root: The folder.
        selection: The patterns that selected the recordings.
        accounted_for: The files and folders that are read, or were left out at the user's request.
    """

    entries: list[Entry]
    left_out: list[str]
    deselected: list[Entry]
    manifest: Manifest | None
    root: Path
    selection: Selection
    accounted_for: set[Path]

    @property
    def labels(self) -> set[str]:
        return {label for entry in self.entries for label in entry.labels}

    def why_unread(self, path: Path) -> str | None:
        """Say why a file outside ``accounted_for`` is not read, or return None to ignore it."""
        name = name_within(self.root, path)
        if _ABOUT_THE_DATA.match(path.name) or not self.selection.keeps(name):
            return None
        if not self._left_out_paths.isdisjoint((path, *path.parents)):
            return NO_LABEL
        return why_left_out(path, self._paths)

    def unread(self) -> list[Unread]:
        """Count the files that are not read, by suffix and reason."""
        return unread_files(self.root, self.accounted_for, self.why_unread)

    @cached_property
    def _paths(self) -> set[Path]:
        return {entry.path for entry in self.entries}

    @cached_property
    def _left_out_paths(self) -> set[Path]:
        return {self.root / name for name in self.left_out}


def list_recordings(
    root: Path,
    source: Source,
    pattern: str | None = None,
    manifest: str | Path | None = None,
    selection: Selection = _EVERYTHING,
    *,
    scene: bool = False,
    empty_scene: str | Path | None = None,
) -> Catalog:
    """List the recordings under ``root``, with their labels, groups and splits.

    These come from the pattern, the manifest or both. Without a manifest, the reader's
    ``label_column`` gives the labels. Otherwise a recording's label is the name of its folder.

    Args:
        root: The data folder.
        source: Tells frames from recordings.
        pattern: Finds ``{label}`` and ``{group}`` at the end of a recording's path.
        manifest: The manifest's path, which is absolute or relative to ``root``.
        selection: Which recordings to keep.
        scene: The recordings are whole views, so the manifest may label their tracks.
        empty_scene: The recording of the empty room, which is not listed.
    """
    if not root.is_dir():
        raise FourdetError(
            f'{root} is a file: give its folder.'
            if root.exists()
            else f'The folder {root} does not exist.'
        )
    of_draft = draft_files((root / manifest).parent) if manifest else set()
    found = [
        Entry(name_within(root, path), path, files)
        for path, files in find_recordings(root, source).items()
        if not (lists_recordings(path, root, manifest) or path in of_draft)
        and not (empty_scene and path.resolve() == (root / empty_scene).resolve())
    ]
    if not found:
        unread = describe_unread(unread_files(root, (), lambda path: why_left_out(path, ())))
        raise FourdetError(
            f'{root} holds no recordings. {unread}{". " if unread else ""}A recording is a folder '
            f'of numbered frames, or a file with several frames. The formats are '
            f'{", ".join(SUFFIXES)}.'
        )
    deselected = [entry for entry in found if not selection.keeps(entry.selected_by)]
    if len(deselected) == len(found):
        raise FourdetError(
            f'--include and --exclude leave no recording in {root}. One is {found[0].name!r}.'
        )
    found = [entry for entry in found if selection.keeps(entry.selected_by)]
    for entry in found:
        folders = PurePosixPath(entry.name).parts[:-1]
        splits = [SPLIT_NAMES[name] for name in map(str.casefold, folders) if name in SPLIT_NAMES]
        entry.split = splits[0] if splits else None
        entry.label = next((x for x in reversed(folders) if x.casefold() not in SPLIT_NAMES), None)
    entries = found if pattern is None else _match(found, pattern, root)
    table = None
    if manifest is not None:
        with reading(root / manifest):
            table = read_manifest(root / manifest, tracks=scene)
            entries = _apply_manifest(table, entries, deselected, selection, root)
    elif source.settings.label_column and (labelled := _by_label_column(entries, source)):
        entries = labelled
    elif pattern is None and len({entry.label for entry in entries} - {None}) > 1:
        entries = [entry for entry in entries if entry.label is not None]
    sides = {entry.split for entry in entries} - {None}
    if not sides > {'train'} and manifest is None:
        for entry in entries:  # Without a train folder, a test folder is not a split.
            entry.split = None
    used = {entry.path for entry in entries}
    left_out = [entry.name for entry in found if entry.path not in used]
    accounted_for = files_of({entry.path: entry.files for entry in (*entries, *deselected)})
    accounted_for.update(root / path for path in (manifest, empty_scene) if path)
    return Catalog(entries, left_out, deselected, table, root, selection, accounted_for | of_draft)


def _by_label_column(entries: list[Entry], source: Source) -> list[Entry]:
    """Return the entries whose label column names an action, with the labels from that column."""
    found = [(entry, column_labels(entry.path, source.settings)) for entry in entries]
    found = [(entry, own) for entry, own in found if own.segments]
    if all(own.is_one_action for _, own in found):
        return [replace(entry, label=own.segments[0].label) for entry, own in found]
    return [replace(entry, label=None, segments=own.segments) for entry, own in found]


def unread_beside(root: Path, found: Mapping[Path, tuple[Path, ...]]) -> str:
    """Describe the files under ``root`` that belong to none of the recordings that were found."""

    def reason(path: Path) -> str | None:
        is_about_them = _ABOUT_THE_DATA.match(path.name) or lists_recordings(path, root)
        return None if is_about_them else why_left_out(path, found)

    return describe_unread(unread_files(root, files_of(found), reason))


def name_within(root: Path, path: Path) -> str:
    """Return the path relative to ``root``, with any bytes that are not UTF-8 escaped."""
    name = os.fsencode(path.relative_to(root).as_posix())
    return clean_name(name.decode(errors='backslashreplace'))


def _match(entries: list[Entry], pattern: str, root: Path) -> list[Entry]:
    """Label and return the entries whose path, or whose first frame's path, ends in the pattern."""
    pieces = re.split(
        r'(\*|\{[^{}]*\})', re.sub(r'\*+', '*', clean_name(pattern).replace('\\', '/'))
    )
    if unknown := [piece for piece in pieces[1::2] if piece not in _WILDCARDS]:
        raise FourdetError(f'A pattern takes {{label}}, {{group}} and *, and not {unknown[0]}.')
    parts = [
        f'(?P={piece[1:-1]})'  # A wildcard that comes twice must match the same text.
        if piece in _WILDCARDS and piece != '*' and piece in pieces[:place]
        else _WILDCARDS.get(piece, re.escape(piece))
        for place, piece in enumerate(pieces)
    ]
    shortest = f'(?:.*/)?{"".join(parts).rstrip("/")}'
    readings = [shortest]
    if {'{label}', '{group}'} <= set(pieces):  # In sit_down_p1, down may belong to either.
        readings += [shortest.replace(f'<{x}>[^/]+?', f'<{x}>[^/]+') for x in ('label', 'group')]
    matched = min(
        (_read_names(entries, regex, root) for regex in readings), key=_count_groups_and_labels
    )
    if not matched:
        raise FourdetError(
            f'No recording in {root} matches the pattern {pattern!r}. One is {entries[0].name!r}.'
        )
    for entry, names in matched:
        entry.group = names.get('group')
        # Without {label}, the folder's name still counts, unless it is the group's.
        folder_is_group = entry.group and _names_folder(pieces)
        entry.label = names.get('label', None if folder_is_group else entry.label)
    return [entry for entry, _ in matched]


def _names_folder(pieces: list[str]) -> bool:
    """Whether the pattern finds the group in the name of a folder above the recording."""
    return '/' in ''.join(pieces[pieces.index('{group}') :]).rstrip('/')


def _read_names(entries: list[Entry], regex: str, root: Path) -> list[tuple[Entry, dict]]:
    matches, matched = re.compile(regex, re.IGNORECASE).fullmatch, []
    for entry in entries:
        inner = [name_within(root, file) for file in entry.files[:1]]
        if match := next(filter(None, map(matches, [entry.name, *inner])), None):
            matched.append((entry, match.groupdict()))
    return matched


def _count_groups_and_labels(matched: list[tuple[Entry, dict]]) -> list[int]:
    """Count the different names. Splitting them wrongly gives more, such as p1 and down_p1."""
    return [len({names.get(key) for _, names in matched}) for key in ('group', 'label')]


def _apply_manifest(
    manifest: Manifest,
    entries: list[Entry],
    deselected: list[Entry],
    selection: Selection,
    root: Path,
) -> list[Entry]:
    """Return the entries that the manifest lists, with its labels, groups and splits."""
    by_path, skipped = _by_path(entries), _by_path(deselected)
    skipped |= _by_path(deselected, without_folders=True)
    # An annotation tool may know a recording only by its own name, without the folders above it.
    by_name = _by_path(entries, without_folders=True)
    homes = [f'{clean_name(root.as_posix())}/', f'{clean_name(root.name)}/']
    listed: dict[str, tuple] = {}
    tracks: dict[str, dict[int | None, Entry]] = {}
    for row in manifest.rows:
        path = as_posix(row.path)
        paths = [path, *(path.removeprefix(home) for home in homes if path.startswith(home))]
        keys = [*paths, *map(str.casefold, paths)]
        # An annotation tool names the movie that it showed, or its own file, on any computer.
        movies = filter(None, (_ANNOTATED.fullmatch(as_posix(x or '')) for x in (path, row.media)))
        stems = [stem.casefold() for movie in movies for stem in movie.groups()]
        named = next((by_path[key] for key in keys if key in by_path), [])
        if not named and (skipped.keys() & keys or not selection.keeps(paths[-1])):
            continue
        named = named or by_name.get(path.casefold(), [])
        stem = next((x for x in stems if x in by_path or x in by_name or x in skipped), '')
        named = named or by_path.get(stem) or by_name.get(stem, [])
        if stem and not named:
            continue  # The user has excluded it.
        if len(named) != 1:
            fault = 'several recordings' if named else 'no recording'
            raise ValueError(f'line {row.line} names {row.path!r}, which is {fault} in {root}')
        entry = _track_entry(named[0], row, tracks.setdefault(named[0].name, {}))
        said = (None if row.segment else row.label, row.group, row.split)
        first_line, first = listed.setdefault(entry.name, (row.line, said))
        if first != said:
            advice = (
                '' if row.segment else '. If they are intervals, name the columns start and end'
            )
            raise ValueError(
                f'lines {first_line} and {row.line} disagree about {row.path!r}{advice}'
            )
        entry.label = None if row.segment else row.label or entry.label
        entry.group, entry.split = row.group or entry.group, row.split or entry.split
        if row.segment:
            entry.segments.append(row.segment)
    if not listed:
        raise ValueError('--include and --exclude leave none of its recordings')
    return [own for entry in entries for _, own in sorted(tracks.get(entry.name, {}).items())]


def _track_entry(whole: Entry, row: ManifestRow, tracks: dict[int | None, Entry]) -> Entry:
    """Return the entry for a row. ``tracks`` collects the entries of the row's recording."""
    if tracks and (None in tracks) != (row.track is None):
        raise ValueError(
            f'line {row.line} and an earlier one name {row.path!r}, and only one has a track'
        )
    if row.track is None:
        return tracks.setdefault(None, whole)
    own = replace(whole, name=f'{whole.name}#{row.track}', segments=[], track=row.track)
    return tracks.setdefault(row.track, own)


def _by_path(entries: list[Entry], without_folders: bool = False) -> dict[str, list[Entry]]:
    """Index the entries by their exact names, in lower case, and without their suffixes."""
    by_path: dict[str, list[Entry]] = {}
    for entry in entries:
        name = PurePosixPath(entry.name).name if without_folders else entry.name
        bare = name.removesuffix(entry.path.suffix) if entry.path.is_file() else name
        for key in set(map(without_invisible, [name, name.casefold(), bare.casefold()])):
            by_path.setdefault(key, []).append(entry)
    return by_path
