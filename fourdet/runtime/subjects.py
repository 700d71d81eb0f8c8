"""The scene stage, which finds the subjects in a sensor's view so that each gets its own answer."""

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
"""The argument ``scene``. True turns the scene stage on, with the model's settings or else the
defaults. False turns it off, and None leaves the choice to the model."""
NEEDS_FIXED_SENSOR = 'The scene stage needs a fixed sensor, so it cannot be used with poses.'


class SceneStage:
    """Cuts the subjects out of a sensor's whole view.

    The view is read with all its points. The reader's ``max_points`` is applied afterwards, to each
    subject.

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
        """Combine the caller's arguments with the model's settings. None means no stage."""
        settings = scene_settings(option, stored, empty_scene)
        return None if settings is None else cls(settings, reader, empty_scene)

    def find(self, recording: Recording, keep_labels: bool = False, strict: bool = False) -> Scene:
        """Find the subjects in a whole recording, in the coordinates of its video."""
        if recording.video.centers is not None:
            raise FourdetError(NEEDS_FIXED_SENSOR)
        settings, empty = self.moved_to(recording.origin)
        return find_subjects(
            recording.video, settings, empty_scene=empty, keep_labels=keep_labels, strict=strict
        )

    def subjects(
        self, recording: Recording, max_points: int | None
    ) -> Iterator[tuple[dict[str, Any], Recording]]:
        """Yield each subject's ``track``, ``box`` and time span, with its own recording.

        Raises:
            FourdetError: If no subject is found although something clearly moves.
        """
        for subject in self.find(recording, strict=True).subjects:
            about = {
                'track': subject.track,
                'box': (subject.box + recording.origin).tolist(),
                **time_span(recording, subject.first_frame, subject.last_frame + 1),
            }
            yield about, _cut(recording, subject, max_points)

    def moved_to(self, origin: np.ndarray) -> tuple[SceneSettings, Video | None]:
        """Return the settings and the empty scene relative to a recording's ``[3]`` origin."""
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
    """Apply the caller's arguments to a model's scene settings. None means no scene stage."""
    if option is False and empty_scene is not None:
        raise FourdetError(
            '--empty-scene needs the scene stage, so it cannot be combined with --no-scene '
            '(scene=False in Python).'
        )
    if option is False or (option is None and stored is None and empty_scene is None):
        return None
    if not isinstance(option, SceneSettings | Mapping | bool | None):
        raise FourdetError(f'scene must be True, False or a dict of settings, got {option!r}.')
    if isinstance(option, SceneSettings):
        return option
    changes = option if isinstance(option, Mapping) else {}
    return SceneSettings.from_settings((stored or SceneSettings()).to_settings() | dict(changes))


def unthinned(reader: RecordingReader) -> RecordingReader:
    """Return a copy of the reader without ``max_points``."""
    return dataclasses.replace(reader, max_points=None)


def thinned(rows: np.ndarray, max_points: int | None) -> np.ndarray:
    """Thin a subject's ``[n]`` rows as a reader would, if the frame held only that subject."""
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
    """Merge a subject with its answer, whose times are shifted to count from the input's start."""

    def shifted(span: dict[str, Any]) -> dict[str, Any]:
        times = span.keys() & {'start', 'end'}
        return span | {key: round(span[key] + subject['start'], 6) for key in times}

    segments = {'segments': list(map(shifted, answer['segments']))} if 'segments' in answer else {}
    return subject | shifted(answer) | segments


def answer_lines(task: Task, result: dict[str, Any]) -> Iterator[str]:
    """Format a result, with or without subjects, as ``fourdet infer`` prints it."""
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
    """Convert a result to table rows. If no subject was found, yield one row with no track."""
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
