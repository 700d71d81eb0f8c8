"""Records the data that a model has learned from, so that no score counts that data."""

import base64
import hashlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

from fourdet.labels import NO_ACTION

from .fingerprints import BITS, fingerprints, overlap
from .people import group_key, possible_groups

OWN_DATA = 'Recordings'
"""The ``dataset`` of a user's own recordings."""
LABELS, PRETRAINING, THRESHOLD = 'labels', 'pre-training', 'threshold'
"""How data was used: for training with labels or without them, or to choose a threshold."""

# This many fingerprints add 0.5 MB to a checkpoint. Larger datasets keep a sample of each video's.
_BUDGET, _FEWEST_A_VIDEO = 60_000, 4
_BYTES = BITS // 8


@dataclass(frozen=True)
class Source:
    """One dataset that a model has learned from. It names no file, folder or person.

    Attributes:
        dataset: The dataset's type.
        use: ``LABELS``, ``PRETRAINING`` or ``THRESHOLD``.
        prints: The fingerprints of its videos.
        max_points: The most points that a frame had when those were taken.
        groups: Hashes of the names of its people, or other groups.
        classes, folder: Its classes, and a hash of its path. They tell it from unrelated data.
        split, protocol: For a checkpoint from before fingerprints, the split that it trained on.
        held_out: For such a checkpoint, hashes of the names that its config held out.
    """

    dataset: str
    use: str
    prints: frozenset[int] = frozenset()
    max_points: int | None = None
    groups: frozenset[str] = frozenset()
    classes: frozenset[str] = frozenset()
    folder: str | None = None
    split: str | None = None
    protocol: str | None = None
    held_out: frozenset[str] = frozenset()

    def to_stored(self) -> dict[str, Any]:
        """The source as plain data that JSON can hold."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        values = {k: sorted(x) if isinstance(x, frozenset) else x for k, x in values.items() if x}
        packed = b''.join(number.to_bytes(_BYTES, 'little') for number in values.get('prints', ()))
        return values | {'prints': base64.b64encode(packed).decode()}

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> 'Source':
        """The reverse of :meth:`to_stored`."""
        values: Any = {k: frozenset(x) if isinstance(x, list) else x for k, x in stored.items()}
        packed = base64.b64decode(stored['prints'], validate=True)
        values['prints'] = frozenset(
            int.from_bytes(packed[start : start + _BYTES], 'little')
            for start in range(0, len(packed), _BYTES)
        )
        return cls(**values)

    def lists_by_name(self, folder: str | Path) -> bool:
        """Whether this is an older record of this folder, whose recordings had no groups.

        Only those in :attr:`held_out` are then sure not to have been trained on.
        """
        return bool(self.split) and not self.groups and self.folder == folder_hash(folder)

    def is_related(self, dataset: str, classes: Iterable[str], folder: str | Path) -> bool:
        """Whether a group's name, such as ``p1``, means the same person in this other data.

        It does within one benchmark. For a user's recordings it does if they lie in the same
        folder, or if one side has all the classes of the other.
        """
        if OWN_DATA not in (self.dataset, dataset):
            return self.dataset == dataset
        ours, theirs = self.classes - {NO_ACTION}, set(map(str, classes)) - {NO_ACTION}
        is_nested = bool(ours and theirs) and (ours <= theirs or theirs <= ours)
        return is_nested or self.folder == folder_hash(folder)


def sample_prints(videos: Iterable[Any], count: int) -> frozenset[int]:
    """The fingerprints to store of ``count`` videos. Frames that one leaves go to the next."""
    prints: set[int] = set()
    for done, video in enumerate(videos):
        share = (_BUDGET - len(prints)) // max(count - done, 1)
        prints |= fingerprints(video, max(share, _FEWEST_A_VIDEO))
    return frozenset(prints)


def name_hash(name: str) -> str:
    """What a checkpoint stores in place of a name."""
    return hashlib.sha256(name.encode(errors='backslashreplace')).hexdigest()[:12]


def folder_hash(folder: str | Path) -> str:
    return name_hash(os.path.realpath(os.path.expanduser(folder)))


def group_hashes(groups: Iterable[Any]) -> frozenset[str]:
    return frozenset(name_hash(group_key(group)) for group in groups if group is not None)


def protocol_of(metainfo: Mapping[str, Any]) -> str | None:
    """How a dataset was split, in a form that can be compared with a stored one."""
    protocol = metainfo.get('protocol')
    if isinstance(protocol, list | tuple):
        return name_hash(repr(sorted(map(str, protocol))))
    return None if protocol is None else str(protocol)


def sources_of(metainfo: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """The ``metainfo`` of each dataset of a mixture, or else the one."""
    sources = metainfo.get('sources')
    if not isinstance(sources, list):
        return [metainfo]
    return [source for source in sources if isinstance(source, Mapping)]


SAME_RECORDING, SAME_GROUP, SAME_SPLIT = 'recording', 'group', 'split'
_REASONS = {
    SAME_RECORDING: 'are its recordings, or copies or parts of them',
    SAME_GROUP: 'are of its people or other groups',
    SAME_SPLIT: 'are in its split',
}
_NAMED = 3


class Candidate(NamedTuple):
    """A video that is about to be scored.

    Attributes:
        prints: Gives all its fingerprints, for frames of at most so many points.
    """

    name: str
    group: Any
    label: str | None
    prints: Callable[[int | None], Set[int]]


@dataclass(frozen=True)
class Collection:
    """Videos of one dataset or folder.

    Attributes:
        by_group: Whether it matters that the model knows a video's group.
    """

    videos: Sequence[Candidate]
    dataset: str
    classes: Sequence[str]
    folder: str | Path
    by_group: bool = True

    def seen_in(self, source: Source) -> dict[str, str]:
        """The names of the videos that the source has, or whose group it has, with the reason."""
        seen = {
            video.name: SAME_RECORDING
            for video in (self.videos if source.prints else ())
            if overlap(video.prints(source.max_points), source.prints)
        }
        is_related = seen or source.is_related(self.dataset, self.classes, self.folder)
        for video in self.videos if self.by_group and source.groups and is_related else ():
            keys = possible_groups(video.name, video.group, video.label)
            if not source.groups.isdisjoint(map(name_hash, keys)):
                seen.setdefault(video.name, SAME_GROUP)
        return seen


def describe(seen: Mapping[str, str]) -> str:
    """Such as "2 are of its people or other groups (p1/a.csv, p1/b.csv)"."""
    parts = []
    for reason, text in _REASONS.items():
        if names := [name for name, why in seen.items() if why == reason]:
            more = ', ...' if len(names) > _NAMED else ''
            parts.append(f'{len(names):,} {text} ({", ".join(names[:_NAMED])}{more})')
    return ', and '.join(parts)
