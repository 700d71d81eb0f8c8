"""A user's own recordings. ``fourdet init`` writes this dataset's config."""

import dataclasses
import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fourdet.checks.people import person_in
from fourdet.errors import FourdetError
from fourdet.io import RecordingReader, Video
from fourdet.io.sources import reading
from fourdet.labels import NO_ACTION
from fourdet.registry import DATASETS
from fourdet.runtime.subjects import SceneOption, scene_settings, unthinned
from fourdet.runtime.tasks import find_task
from fourdet.spec.segment import Segment

from .catalog import Entry, list_recordings
from .info import VideoInfo
from .labelling import VideoLabels, labelling_of
from .negatives import Negatives, read_negative
from .pieces import PieceDataset, as_segments, as_written, check_windows, window_spans
from .selection import Selection
from .splits import Splits
from .subjects import SubjectCutter

_NEGATIVE = 'negative'  # Marks a negative recording, in the part field of its VideoInfo.


@DATASETS.register_module()
class Recordings(PieceDataset):
    """A folder of your own recordings, in any format that ``docs/own_data.md`` lists.

    Args:
        pipeline, split, data_root: As for :class:`VideoDataset`.
        task: The name of a task. It decides whether recordings, frames or points have labels.
        classes: The names of the classes. If ``'no action'`` is among them, frames outside all
            intervals get that class.
        reader: The settings of :class:`~fourdet.io.RecordingReader`.
        pattern: Finds ``{label}`` and ``{group}`` in a recording's path.
        group_prefix: Finds the groups that the pattern and the manifest do not give. With
            ``'subject'``, a path that holds ``subject_03`` is of the group ``'subject3'``.
        manifest: A table of paths and labels, absolute or within ``data_root``.
        include, exclude: Shell patterns for the recordings or folders to keep, and to leave out.
        held_out: The groups of the ``'test'`` and ``'val'`` splits. Without groups, give the names
            of the recordings, or a share, which is drawn again whenever the folder changes.
        leave_out: The exact names of videos that are in no split, such as copies of others.
        scene: If the recordings show a whole room from a fixed sensor, True or the settings of
            :class:`~fourdet.scene.SceneSettings`. Each video is then the only subject of a
            recording, or the one in a manifest's ``track`` column.
        empty_scene: A recording of the empty room, absolute or within ``data_root``. It implies
            ``scene``.
        label_ids: For point labels, the stored number of each class, or a list of those that it
            merges.
        ignore_labels: The stored numbers of points that are neither learned nor scored.
        min_frames: Leave out stretches between pauses that have fewer frames.
        window, stride: Cut longer videos into windows of ``window`` seconds. They start ``stride``
            seconds apart or, by default, follow each other.
        negatives: For a classifier, recordings in which nothing happens. The dict has their
            ``paths``, the ``window`` and ``stride`` with which they are cut, and the names of
            those that are ``held_out``. See ``docs/live.md``.

    Example:
        >>> dataset = Recordings(
        ...     [SpreadFrames(8), SamplePoints(64), PackClip()],
        ...     data_root='gestures',
        ...     classes=['push', 'wave'],
        ...     pattern='{group}/{label}_*.csv',
        ...     held_out=dict(test=['p1']),
        ... )  # doctest: +SKIP
    """

    splits = ('train', 'val', 'test', 'all')
    layout = 'the recordings'
    _files_may_change = True

    def __init__(
        self,
        pipeline: Sequence[Any],
        split: str = 'train',
        data_root: str | Path | None = None,
        *,
        task: str = 'classification',
        classes: Sequence[str] = (),
        reader: Mapping[str, Any] | None = None,
        pattern: str | None = None,
        group_prefix: str | None = None,
        manifest: str | None = None,
        include: Sequence[str] = (),
        exclude: Sequence[str] = (),
        held_out: Mapping[str, Any] | None = None,
        leave_out: Sequence[str] = (),
        scene: SceneOption = None,
        empty_scene: str | Path | None = None,
        label_ids: Sequence[int | Sequence[int]] | None = None,
        ignore_labels: Sequence[int] = (),
        min_frames: int = 3,
        window: float | None = None,
        stride: float | None = None,
        negatives: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        chosen = find_task(task)
        self.task, self.classes = chosen.config_name, list(map(str, classes))
        label_ids = range(len(classes)) if label_ids is None else label_ids
        self.labelling = labelling_of(chosen)(self.classes, label_ids, ignore_labels)
        self.reader = RecordingReader.from_settings(reader)
        self.cutter: SubjectCutter | None = None
        if settings := scene_settings(scene, empty_scene=empty_scene):
            empty = (
                self._locate(data_root) / Path(empty_scene).expanduser() if empty_scene else None
            )
            self.cutter = SubjectCutter(settings, self.reader, empty)
        self.pattern, self.manifest, self.held_out = pattern, manifest, dict(held_out or {})
        self.group_prefix, self.leave_out = group_prefix, set(leave_out)
        self.selection = Selection(include, exclude)
        check_windows(window, stride)
        if window is not None and self.labelling.is_dense:
            raise FourdetError(f'A window cuts out single videos, and the task is {task}.')
        if negatives and not (isinstance(self.labelling, VideoLabels) and NO_ACTION in classes):
            raise FourdetError(
                f'negatives need a task that labels whole videos, such as classification, and a '
                f'class {NO_ACTION!r}.'
            )
        if negatives and self.cutter:
            raise FourdetError(
                'Negatives are not cut into subjects, so they cannot go with a scene.'
            )
        self.window, self.stride = window, stride
        self.negatives = Negatives.from_settings(negatives) if negatives else None
        super().__init__(pipeline, split, data_root, min_frames=min_frames, **kwargs)

    @property
    def metainfo(self) -> dict[str, Any]:
        protocol = self.held_out.get('test')
        if isinstance(protocol, list | tuple) and self.videos[0].group is None:
            # Checkpoints are shared, and should not list the user's files.
            protocol = hashlib.sha256(repr(sorted(protocol)).encode()).hexdigest()[:16]
        more: dict[str, Any] = {'scene': self.cutter.settings.to_settings()} if self.cutter else {}
        return {**super().metainfo, 'protocol': protocol, **more, **self.labelling.metainfo}

    def reader_settings(self) -> Any:
        settings: list[Any] = [self.reader.to_settings(), self.task, *self.labelling.cache_settings]
        return [*settings, self.cutter.settings.to_settings()] if self.cutter else settings

    def list_videos(self) -> list[VideoInfo]:
        self._catalog = list_recordings(
            self.data_root,
            self.reader.source,
            self.pattern,
            self.manifest,
            self.selection,
            scene=bool(self.cutter),
            empty_scene=self.cutter.empty_scene if self.cutter else None,
        )
        entries = self._catalog.entries
        for entry in entries if self.group_prefix else ():
            entry.group = entry.group or person_in(entry.name, str(self.group_prefix))
        self.entries = {entry.name: entry for entry in entries}
        splits = Splits(entries, self.held_out, str(self.data_root))
        # Cutting reads a recording, so those of the other splits are dropped first.
        wholes = [x for x in map(self._describe, entries) if splits.may_reach(x.name, self.split)]
        self.group_sides = {x.group: splits.of_recordings[x.name] for x in entries if x.group}
        parts = [[whole] for whole in wholes]
        if not self.labelling.is_dense and (
            self.reader.split_gap is not None
            or self.window
            or self.negatives
            or any(whole.part for whole in wholes)
        ):
            parts = self._cut_all(wholes)
        self.sides = splits.assign({x.name: part for x, part in zip(wholes, parts, strict=True)})
        parts += self._cut_negatives(entries)
        self.sides = {name: side for name, side in self.sides.items() if name not in self.leave_out}
        videos = [x for part in parts for x in part if x.name in self.sides]
        videos = [x for x in videos if self.split in (self.sides[x.name], 'all')]
        if not videos:
            raise FourdetError(
                f'No recording in {self.data_root} is in the {self.split} split. Check held_out.'
            )
        return videos

    def known_files(self) -> dict[Path, str | None]:
        negatives = self.negatives.paths if self.negatives else ()
        paths = self._catalog.accounted_for | {self.data_root / path for path in negatives}
        return dict.fromkeys(paths)

    def why_unread(self, path: Path) -> str | None:
        return self._catalog.why_unread(path)

    def _cut_negatives(self, labelled: list[Entry]) -> list[list[VideoInfo]]:
        """Cut this split's negative recordings into pieces, and add the pieces to ``sides``."""
        if self.negatives is None:
            return []
        entries = self.negatives.entries(self.data_root, self.reader.source, self.group_sides)
        if both := {x.path.resolve() for x in entries} & {x.path.resolve() for x in labelled}:
            raise FourdetError(f'{min(both)} is both a negative and labelled. Exclude it as one.')
        entries = [entry for entry in entries if self.split in (entry.split, 'all')]
        label = self.classes.index(NO_ACTION)
        parts = self._cut_all(
            [VideoInfo(x.name, label, x.group, x.path, _NEGATIVE, x.files) for x in entries]
        )
        for entry, part in zip(entries, parts, strict=True):
            self.sides |= {info.name: str(entry.split) for info in part}
        return parts

    def _windowed(self, whole: VideoInfo, video: Video, spans: list[Segment]) -> list[Segment]:
        if self.window is None or whole.part == _NEGATIVE:
            return spans
        windows = []
        for span in spans:
            start, stop = span.frames.start, span.frames.stop
            for first, last in window_spans(video.timestamps[start:stop], self.window, self.stride):
                is_long_enough = last - first >= min(self.min_frames, stop - start)
                if is_long_enough and len(video.cut(start + first, start + last).points):
                    windows.append(dataclasses.replace(span, frames=span.frames[first:last]))
        return windows

    def _describe(self, entry: Entry) -> VideoInfo:
        """Describe a whole recording. Its segments go into ``part``, and so into the cache key."""
        segments = [[*as_written(x), x.label] for x in self.labelling.segments(entry)]
        idle = self.classes.index(NO_ACTION) if NO_ACTION in self.classes else None
        label, part = self.labelling.video_label(entry), [segments, idle] if segments else None
        files = (*entry.files, *self.cutter.files) if self.cutter else entry.files
        return VideoInfo(entry.name, label, entry.group, entry.path, part, files)

    def _marked_spans(self, whole: VideoInfo, video: Video) -> list[Segment] | None:
        if self.negatives and whole.part == _NEGATIVE:
            return as_segments(self.negatives.spans(video, self.min_frames), whole.label)
        if not whole.part:
            return None
        frames = defaultdict(list)
        for frame, place in enumerate(np.asarray(video.frame_labels).tolist()):
            frames[place].append(frame)
        frames.pop(-1, None)
        segments = self.labelling.segments(self.entries[whole.name])
        return [
            dataclasses.replace(segments[place], frames=range(own[0], own[-1] + 1))
            for place, own in frames.items()
        ]

    def read_video(self, info: VideoInfo) -> Video:
        reader = self.reader
        if self.max_points and reader.max_points:  # Thin only once, as inference does.
            reader = dataclasses.replace(reader, max_points=min(self.max_points, reader.max_points))
        if info.path and info.part == _NEGATIVE:
            return read_negative(info.path, reader)
        entry = self.entries[info.name]
        whole_reader = unthinned(reader) if self.cutter else reader
        recording = whole_reader.read(info.path, labelled=self.labelling.in_points)
        with reading(info.path):
            video = self.labelling.attach(recording, entry)
        if not self.cutter:
            return video
        return self.cutter.cut(
            dataclasses.replace(recording, video=video), entry, reader.max_points
        )
