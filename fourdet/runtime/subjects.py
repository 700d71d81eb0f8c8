"""The scene stage in front of a model: an answer for each subject, and not one for the view."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from fourdet.errors import FourdetError
from fourdet.io import Recording, RecordingReader, Video
from fourdet.io.video import thinned_rows
from fourdet.scene import Scene, SceneSettings, Subject, find_subjects

from .tasks.base import Task, time_span

SceneOption = SceneSettings | Mapping[str, Any] | bool | None
"""Settings, true for the model's or else the default ones, false for none, None for the model's."""
NEEDS_FIXED_SENSOR = 'The scene stage needs a fixed sensor, and so frames without poses.'


class SceneStage:
    """Reads whole views, and thins each subject's points only after it has been cut out.

    Args:
        empty_scene: A recording of the room without subjects, as a path or as arrays.
    """

    def __init__(self, settings: SceneSettings, reader: RecordingReader, empty_scene: Any) -> None:
        self.settings = settings
        self._empty = None if empty_scene is None else unthinned(reader).read(empty_scene)

    @classmethod
    def from_option(
        cls,
        option: SceneOption,
        stored: SceneSettings | None,
        reader: RecordingReader,
        empty_scene: Any,
    ) -> 'SceneStage | None':
        """From the caller's ``scene`` and ``empty_scene``, and the model's own settings."""
        settings = scene_settings(option, stored, empty_scene)
        return None if settings is None else cls(settings, reader, empty_scene)

    def find(self, recording: Recording, keep_labels: bool = False, strict: bool = False) -> Scene:
        """What a whole recording holds, in the coordinates of its video."""
        if recording.video.centers is not None:
            raise FourdetError(NEEDS_FIXED_SENSOR)
        settings, empty = self.moved_to(recording.origin)
        return find_subjects(
            recording.video, settings, empty_scene=empty, keep_labels=keep_labels, strict=strict
        )

    def subjects(
        self, recording: Recording, max_points: int | None
    ) -> Iterator[tuple[dict[str, Any], Recording]]:
        """Each subject's ``track``, ``box`` and time span, and its part of a whole recording.

        It is an error to find none where something evidently moves.
        """
        for subject in self.find(recording, strict=True).subjects:
            about = {
                'track': subject.track,
                'box': (subject.box + recording.origin).tolist(),
                **time_span(recording, subject.first_frame, subject.last_frame + 1),
            }
            yield about, _cut(recording, subject, max_points)

    def moved_to(self, origin: np.ndarray) -> tuple[SceneSettings, Video | None]:
        """The settings and the empty scene, for points from which ``[3]`` has been subtracted."""
        settings = dataclasses.replace(self.settings, sensor=tuple(self.settings.sensor - origin))
        if self._empty is None:
            return settings, None
        video, shift = self._empty.video, self._empty.origin - origin
        if shift.any():
            video = dataclasses.replace(video, points=video.points[:, :3] + shift)
        return settings, video


def scene_settings(
    option: SceneOption, stored: SceneSettings | None = None, empty_scene: Any = None
) -> SceneSettings | None:
    """What ``scene`` and ``empty_scene`` make of a model's settings. None means no scene stage."""
    if option is False and empty_scene is not None:
        raise FourdetError('An empty scene is of no use with the scene stage switched off.')
    if option is False or (option is None and stored is None and empty_scene is None):
        return None
    if not isinstance(option, SceneSettings | Mapping | bool | None):
        raise FourdetError(f'scene is True, False or a dict of settings, got {option!r}.')
    if isinstance(option, SceneSettings):
        return option
    changes = option if isinstance(option, Mapping) else {}
    return SceneSettings.from_settings((stored or SceneSettings()).to_settings() | dict(changes))


def unthinned(reader: RecordingReader) -> RecordingReader:
    """The reader without its ``max_points``."""
    return dataclasses.replace(reader, max_points=None)


def thinned(rows: np.ndarray, max_points: int | None) -> np.ndarray:
    """Those of a subject's ``[n]`` rows that a reader would keep, if it saw the subject alone."""
    return rows if max_points is None else rows[thinned_rows(len(rows), int(max_points))]


def _cut(recording: Recording, subject: Subject, max_points: int | None) -> Recording:
    subject = dataclasses.replace(subject, rows=[thinned(x, max_points) for x in subject.rows])
    frames = slice(subject.first_frame, subject.last_frame + 1)
    return dataclasses.replace(
        recording,
        video=subject.cut(recording.video),
        numbers=recording.numbers[frames],
        input_sizes=recording.input_sizes[frames],
        input_rows=recording.input_rows[subject.video_rows(recording.video)],
    )


def of_subject(subject: dict[str, Any], answer: dict[str, Any]) -> dict[str, Any]:
    """A subject with its answer, whose times then count from the whole input's first frame."""

    def shifted(span: dict[str, Any]) -> dict[str, Any]:
        times = span.keys() & {'start', 'end'}
        return span | {key: round(span[key] + subject['start'], 6) for key in times}

    segments = {'segments': list(map(shifted, answer['segments']))} if 'segments' in answer else {}
    return subject | shifted(answer) | segments


def answer_lines(task: Task, result: dict[str, Any]) -> Iterator[str]:
    """A result as ``fourdet infer`` prints it, with or without subjects."""
    if 'subjects' not in result:
        yield from _lines(task, result)
        return
    count = len(result['subjects'])
    yield f'{count or "no"} subject{"s" * (count > 1)}'
    for subject in result['subjects']:
        first, *rest = _lines(task, subject)
        span = f'{subject["start"]:.2f} to {subject["end"]:.2f} s'
        yield f'  track {subject["track"]}, {span}: {first}'.rstrip()
        yield from (f'  {line}' for line in rest)


def answer_rows(task: Task, result: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A result as the rows of a table. An input without subjects has one, with no track."""
    if 'subjects' not in result:
        yield from _rows(task, result)
    elif not result['subjects']:
        yield {'track': ''}
    for subject in result.get('subjects', ()):
        about = {key: subject[key] for key in ('track', 'start', 'end', 'start_frame', 'end_frame')}
        yield from (about | row for row in _rows(task, subject))


def _lines(task: Task, answer: dict[str, Any]) -> Iterable[str]:
    return ['refused'] if 'refused' in answer else task.lines(answer)


def _rows(task: Task, answer: dict[str, Any]) -> Iterable[dict[str, Any]]:
    return [{}] if 'refused' in answer else task.rows(answer)
