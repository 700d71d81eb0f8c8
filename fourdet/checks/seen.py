"""Which of some videos a model has already seen, and how to tell the user."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from .fingerprints import overlap
from .learned import Source, name_hash
from .people import possible_groups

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
