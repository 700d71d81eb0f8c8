"""Cuts the subjects out of a dataset's whole views, with the scene stage that inference uses."""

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
    """The ``scene`` and ``empty_scene`` of a :class:`Recordings` dataset."""

    settings: SceneSettings
    reader: RecordingReader
    empty_scene: Path | None

    def __post_init__(self) -> None:
        if self.empty_scene and not self.empty_scene.exists():
            raise FourdetError(f'The empty scene {self.empty_scene} does not exist.')

    @cached_property
    def stage(self) -> SceneStage:
        """Made on demand, so that a cached dataset does not read the empty scene."""
        return SceneStage(self.settings, self.reader, self.empty_scene)

    @property
    def files(self) -> tuple[Path, ...]:
        """What each cache entry depends on, beside its recording."""
        return (self.empty_scene,) if self.empty_scene else ()

    def cut(self, whole: Recording, entry: Entry, max_points: int | None) -> Video:
        """The entry's track, or else the only subject, from its first frame to its last."""
        try:
            found = list(self.stage.subjects(whole, max_points))
        except FourdetError as error:
            raise FourdetError(f'Cannot find the subjects of {entry.path}: {error}') from error
        if fault := _choice_fault([about for about, _ in found], entry.track):
            raise FourdetError(
                f'{entry.path} {fault} `fourdet browse RECORDING --scene` draws what is found.'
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
            f'{entry.name} as {segment.label!r}, and its subject is not seen then. Check the track.'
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
        return f'has no track {track}, only: {listed}. Correct the manifest.'
    return (
        f'has {len(subjects)} subjects: {listed}. Give each that counts a row in the manifest, '
        'with its number in a column `track`, or leave the recording out with --exclude.'
    )


def _describe(subject: dict[str, Any]) -> str:
    centre = ', '.join(f'{value:g}' for value in np.mean(subject['box'], axis=0).round(2))
    span = f'{subject["start"]:.2f} to {subject["end"]:.2f} s'
    return f'track {subject["track"]}, {span}, around ({centre})'
