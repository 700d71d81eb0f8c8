"""Cuts the people out of recordings of a whole scene, in the same way as inference does."""

import dataclasses
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fourdet.errors import FourdetError
from fourdet.io import Recording, RecordingReader, Video
from fourdet.runtime.subjects import SceneStage
from fourdet.scene import SceneSettings

from .catalog import Entry
from .pieces import as_written, frames_in_intervals


@dataclasses.dataclass
class SubjectCutter:
    """Applies the ``scene`` and ``empty_scene`` settings of a :class:`Recordings` dataset."""

    settings: SceneSettings
    reader: RecordingReader
    empty_scene: Path | None

    def __post_init__(self) -> None:
        if self.empty_scene and not self.empty_scene.exists():
            raise FourdetError(f'The empty scene {self.empty_scene} does not exist.')

    @cached_property
    def stage(self) -> SceneStage:
        """The scene stage. It is built on first use, so a cached dataset never reads the scene."""
        return SceneStage(self.settings, self.reader, self.empty_scene)

    @property
    def files(self) -> tuple[Path, ...]:
        """The files that each cache entry depends on, besides its recording."""
        return (self.empty_scene,) if self.empty_scene else ()

    def cut(self, whole: Recording, entry: Entry, max_points: int | None) -> Video:
        """Return the subject that the entry's track names, or the only subject if it names none."""
        try:
            found = list(self.stage.subjects(whole, max_points))
        except FourdetError as error:
            raise FourdetError(f'Cannot find the subjects of {entry.path}: {error}') from error
        if fault := _choice_fault([about for about, _ in found], entry.track):
            raise FourdetError(
                f'{entry.path} {fault} To see the subjects, run `fourdet browse RECORDING --scene`.'
            )
        subject = found[entry.track or 0][1].video
        if whole.video.frame_labels is not None:
            _require_seen_in_intervals(subject, whole, entry)
        return subject


def _require_seen_in_intervals(subject: Video, whole: Recording, entry: Entry) -> None:
    places = frames_in_intervals(whole, entry.segments)
    seen = subject.timestamps[np.diff(subject.ends, prepend=0) > 0]
    if missed := set(places.tolist()) - {-1, *places[np.isin(whole.video.timestamps, seen)]}:
        segment = entry.segments[min(missed)]
        start, end, in_frames = as_written(segment)
        raise FourdetError(
            f'The manifest labels {start:g} to {end:g} {"frames" if in_frames else "seconds"} of '
            f'{entry.name} as {segment.label!r}, but its subject is not seen during that time. '
            'Check the track number.'
        )


def _choice_fault(subjects: list[dict[str, Any]], track: int | None) -> str | None:
    if not subjects:
        return (
            'has no subject: nothing large enough moves in it. Leave it out with --exclude, or '
            'give a recording of the room alone with --empty-scene.'
        )
    if len(subjects) == 1 if track is None else track < len(subjects):
        return None
    listed = '; '.join(map(_describe, subjects))
    if track is not None:
        return f'has no track {track}. Its tracks are: {listed}. Correct the manifest.'
    return (
        f'has {len(subjects)} subjects: {listed}. Add a row to the manifest for each subject that '
        'you need, with its number in a column `track`, or leave the recording out with --exclude.'
    )


def _describe(subject: dict[str, Any]) -> str:
    centre = ', '.join(f'{value:g}' for value in np.mean(subject['box'], axis=0).round(2))
    span = f'{subject["start"]:.2f} to {subject["end"]:.2f} s'
    return f'track {subject["track"]}, {span}, around ({centre})'
