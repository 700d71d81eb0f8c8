"""Records which data a model was trained on, so that evaluation can leave that data out."""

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
"""The dataset type of a user's own recordings."""
LABELS, PRETRAINING, THRESHOLD = 'labels', 'pre-training', 'threshold'
"""How data was used: for training with labels or without them, or to choose a threshold."""

SAME_RECORDING, SAME_GROUP, SAME_SPLIT = 'recording', 'group', 'split'
"""The reasons why a video counts as seen by the model."""

_REASONS = {
    SAME_RECORDING: 'are the same recordings, or copies or parts of them',
    SAME_GROUP: 'come from the same people or groups',
    SAME_SPLIT: 'are in the same split',
}
_NAMED = 3
# This many fingerprints add 0.5 MB to a checkpoint. Larger datasets keep a sample of each video's.
_BUDGET, _FEWEST_A_VIDEO = 60_000, 4
_BYTES = BITS // 8


@dataclass(frozen=True)
class Source:
    """One dataset that a model has learned from. Names of files and people are stored as hashes.

    Attributes:
        dataset: The dataset's type.
        use: ``LABELS``, ``PRETRAINING`` or ``THRESHOLD``.
        prints: The fingerprints of its videos.
        max_points: The number of points that frames were thinned to before fingerprinting.
        groups: Hashes of the names of its people, or other groups.
        classes: Its class names.
        folder: A hash of its path. With ``classes``, this distinguishes it from unrelated data.
        split: The split that was trained on. Only checkpoints without fingerprints record this.
        protocol: How such a checkpoint's dataset was divided into splits.
        held_out: Hashes of the names that such a checkpoint's config held out.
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
        """Rebuild a source from the result of :meth:`to_stored`."""
        values: Any = {k: frozenset(x) if isinstance(x, list) else x for k, x in stored.items()}
        packed = base64.b64decode(stored['prints'], validate=True)
        values['prints'] = frozenset(
            int.from_bytes(packed[start : start + _BYTES], 'little')
            for start in range(0, len(packed), _BYTES)
        )
        return cls(**values)

    def lists_by_name(self, folder: str | Path) -> bool:
        """Whether this record is of this folder, and has neither fingerprints nor groups.

        In that case, any recording that is not in :attr:`held_out` may have been trained on.
        """
        return bool(self.split) and not self.groups and self.folder == folder_hash(folder)

    def is_related(self, dataset: str, classes: Iterable[str], folder: str | Path) -> bool:
        """Whether a group's name, such as ``p1``, means the same person in this other data.

        Within one benchmark, it always does. For a user's recordings, it does if they are in the
        same folder, or if one of the two datasets has all the classes of the other.
        """
        if OWN_DATA not in (self.dataset, dataset):
            return self.dataset == dataset
        ours, theirs = self.classes - {NO_ACTION}, set(map(str, classes)) - {NO_ACTION}
        is_nested = bool(ours and theirs) and (ours <= theirs or theirs <= ours)
        return is_nested or self.folder == folder_hash(folder)


def sample_prints(videos: Iterable[Any], count: int) -> frozenset[int]:
    """Sample the fingerprints of ``count`` videos, within a fixed budget for all of them.

    The part of the budget that a short video does not use goes to the videos after it.
    """
    prints: set[int] = set()
    for done, video in enumerate(videos):
        share = (_BUDGET - len(prints)) // max(count - done, 1)
        prints |= fingerprints(video, max(share, _FEWEST_A_VIDEO))
    return frozenset(prints)


def name_hash(name: str) -> str:
    """The hash that a checkpoint stores in place of a name."""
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
    """The ``metainfo`` of each dataset in a mixture, or a list of one for a single dataset."""
    sources = metainfo.get('sources')
    if not isinstance(sources, list):
        return [metainfo]
    return [source for source in sources if isinstance(source, Mapping)]


class Candidate(NamedTuple):
    """A video that is about to be scored.

    Attributes:
        prints: A function that returns its fingerprints, given the limit on a frame's points.
    """

    name: str
    group: Any
    label: str | None
    prints: Callable[[int | None], Set[int]]


@dataclass(frozen=True)
class Collection:
    """The videos of one dataset or folder that are about to be scored.

    Attributes:
        by_group: Whether a video also counts as seen if the model was trained on its group.
    """

    videos: Sequence[Candidate]
    dataset: str
    classes: Sequence[str]
    folder: str | Path
    by_group: bool = True

    def seen_in(self, source: Source) -> dict[str, str]:
        """Find the videos that the source also has, or whose group it has.

        Returns:
            The reason for each such video, by the video's name.
        """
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
    """Summarise the seen videos, as in "2 are in the same split (p1/a.csv, p1/b.csv)"."""
    parts = []
    for reason, text in _REASONS.items():
        if names := [name for name, why in seen.items() if why == reason]:
            more = ', ...' if len(names) > _NAMED else ''
            parts.append(f'{len(names):,} {text} ({", ".join(names[:_NAMED])}{more})')
    return ', and '.join(parts)
