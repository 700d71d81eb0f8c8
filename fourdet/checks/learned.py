"""Records the data that a model has learned from, so that no score counts that data."""

import base64
import hashlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from fourdet.labels import NO_ACTION

from .fingerprints import BITS, fingerprints
from .people import group_key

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
