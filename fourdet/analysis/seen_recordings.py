"""Finds the recordings that a model was trained on, for commands that work without a dataset."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from fourdet.checks.fingerprints import copies, fingerprints
from fourdet.checks.learned import (
    OWN_DATA,
    SAME_SPLIT,
    Candidate,
    Collection,
    Source,
    name_hash,
    sample_prints,
)
from fourdet.datasets.catalog import Entry
from fourdet.io import Video
from fourdet.runtime import Inferencer
from fourdet.runtime.subjects import unthinned


class RecordingPrints:
    """Computes and caches the fingerprints of recordings, read with a model's own settings."""

    def __init__(self, inferencer: Inferencer) -> None:
        self._inferencer, self.max_points = inferencer, inferencer.reader.max_points
        self._prints: dict[tuple[Path, int | None], set[int]] = {}

    def of(self, entry: Entry, max_points: int | None) -> set[int]:
        """Return all fingerprints of a recording whose frames are thinned to ``max_points``."""
        if (key := (entry.path, max_points)) not in self._prints:
            self._prints[key] = set().union(*map(fingerprints, self._videos(entry, max_points)))
        return self._prints[key]

    def find_seen(
        self, entries: Sequence[Entry], folder: Path, by_group: bool = True
    ) -> dict[str, dict[str, str]]:
        """Find the recordings that the model has seen.

        Returns:
            For each way in which data was used, such as pre-training, the names of the recordings
            that were seen, each with the reason.
        """
        videos = [Candidate(x.name, x.group, x.label, partial(self.of, x)) for x in entries]
        collection = Collection(videos, OWN_DATA, self._inferencer.spec.classes, folder, by_group)
        found: dict[str, dict[str, str]] = {}
        for source in self._inferencer.spec.sources:
            seen = found.setdefault(source.use, {})
            seen |= collection.seen_in(source) | seen
            for entry in entries if source.lists_by_name(folder) else ():
                is_spared = (
                    entry.split in ('val', 'test') or name_hash(entry.name) in source.held_out
                )
                if entry.path.is_relative_to(folder) and not is_spared:
                    seen.setdefault(entry.name, SAME_SPLIT)
        return found

    def find_copies(self, entries: Sequence[Entry]) -> dict[str, str]:
        """Map the name of each recording that mostly duplicates another to that other's name."""
        prints = {entry.name: self.of(entry, self.max_points) for entry in entries}
        longest_first = dict(sorted(prints.items(), key=lambda item: -len(item[1])))
        return {
            later: first
            for first, later in copies(longest_first)
            if 2 * len(prints[first] & prints[later]) > len(prints[later])
        }

    def as_source(self, entries: Sequence[Entry], use: str) -> Source:
        """Make a ``Source`` without groups, so that the same people can still be scored later."""
        videos = (video for entry in entries for video in self._videos(entry, self.max_points))
        return Source(OWN_DATA, use, sample_prints(videos, len(entries)), self.max_points)

    def _videos(self, entry: Entry, max_points: int | None) -> list[Video]:
        whole = unthinned(self._inferencer.reader).read(entry.path, may_be_empty=True)
        if scene := self._inferencer.scene:  # The model was trained on the subjects alone.
            return [subject.video for _, subject in scene.subjects(whole, max_points)]
        return [whole.video.thin(max_points) if max_points else whole.video]
