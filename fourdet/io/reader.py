"""A user's recording as a :class:`Video`: the same way in training and in inference."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fourdet.labels import IGNORE_LABEL

from . import sidecars
from .arrays import memory_frames
from .clock import frame_seconds, rising
from .columns import UNNAMED, XYZ, Columns, Frame, FrameBlock, column_name
from .invalid import placeholders
from .limits import check_limit
from .settings import ReaderSettings
from .sources import Source, reading
from .spool import Spool
from .video import Video, thinned_rows
from .world import move_to_world, origin_for

_LARGEST_VALUE = np.finfo(np.float32).max / 4
_ROWS_AT_ONCE = 50_000
_LARGEST_LABEL = np.iinfo(np.int16).max


@dataclass(frozen=True)
class Recording:
    """A video, and how it relates to its files.

    Attributes:
        video: The points that were kept.
        origin: ``[3]`` float64 that was subtracted from the points: 0 except for map coordinates.
        numbers: ``[frames]`` the frames' own numbers, or their places from 0.
        timed: Whether the timestamps came from the data.
        input_sizes: ``[frames]`` how many points each frame had, before any were left out. A depth
            image has one for each pixel above 0.
        input_rows: ``[P]`` each kept point's row in its frame.

    Example:
        >>> recording = RecordingReader().read(np.random.rand(2, 9, 3) + [5e5, 5e6, 0])
        >>> on_the_map = recording.video[0][:, :3] + recording.origin
    """

    video: Video
    origin: np.ndarray
    numbers: np.ndarray
    timed: bool
    input_sizes: np.ndarray
    input_rows: np.ndarray

    def cut(self, start: int, stop: int) -> 'Recording':
        """The frames from ``start`` to before ``stop``, without a copy of their points."""
        rows = slice(self.video.rows(start).start, self.video.ends[stop - 1])
        return replace(
            self,
            video=self.video.cut(start, stop),
            numbers=self.numbers[start:stop],
            input_sizes=self.input_sizes[start:stop],
            input_rows=self.input_rows[rows],
        )


@dataclass(frozen=True)
class RecordingReader(ReaderSettings):
    """How to read recordings. ``fourdet init`` finds these settings, and a checkpoint keeps them.

    Where a setting is None, a file is read only if it leaves no doubt. Otherwise the error names
    the setting. ``docs/own_data.md`` has the rules.

    Args:
        fps: The frame rate. It times the frames of data that has no times.
        channels: The columns beside x, y and z that the model gets, such as ``'doppler'``.
        intrinsics: fx, fy, cx, cy in pixels, for depth images.
        topic: The clouds or depth images to take from a ROS bag that has several.
        key: The array to take from a file that has several.
        bounds: Keep the points within xmin, xmax, ymin, ymax, zmin, zmax of the sensor.
        poses: Move each frame by its line of the ``poses.txt`` that goes with it.
        max_points: Keep at most so many points of a frame, drawn at random.
        split_gap: A step of more than so many frames, with no points in them, is a pause.
        bin_columns: The floats of a point in a ``.bin`` file, if not KITTI's four.
        bin_dtype: Their type, ``'float32'`` or ``'float64'``.
        layout: The order of an array's axes: of time, points and columns, such as ``'TNC'``, or
            of time, height and width, such as ``'HWT'``.
        columns: The names of columns that have none, with ``'_'`` for one to leave out.
        decimal: A table's decimal mark, ``'.'`` or ``','``. The other then groups thousands.
        frame_column: The column that numbers a table's frames, or ``'file'`` if each is one.
        frame_seconds: Cut a table whose points have times of their own into frames this long.
        row_order: Where a table's frames go back, ``'sort'`` its rows, or ``'keep'`` their order
            because the counter restarts.
        time_unit: Of times that state none: ``'s'``, ``'ms'``, ``'us'``, ``'ns'``, ``'min'``, or
            ``'day'`` for a spreadsheet's dates.
        unit: Coordinates that state their unit are converted to this one, such as ``'m'``.
        scale: Multiplies all coordinates, before ``bounds`` and poses apply.
        pose_scale: Multiplies the poses' positions, to bring them into the points' unit.
        invalid: Further depths, or values of x, y and z at once, that mean no measurement.
        keep_origin: Whether a point at (0, 0, 0) is a measurement. By default it is only if a
            frame has one, and it lies among the others, as a skeleton's root does.
        nominal_calibration: Where KITTI's ``calib.txt`` has no ``Tr``, take the lidar to be mounted
            as on KITTI's car.
        axes: Which of the file's axes become x, y and z, before ``bounds`` apply. With
            ``['-y', '-z', 'x']``, ROS's axes (x forward, z up) become a camera's (y down).

    Example:
        >>> reader = RecordingReader(fps=30, intrinsics=(525, 525, 320, 240), scale=0.001)
        >>> video = reader.read('take1/depth').video  # doctest: +SKIP
    """

    @property
    def source(self) -> Source:
        """What finds the frames of files and folders, by these settings."""
        return Source(self)

    def read(
        self,
        recording: Any,
        timestamps: Sequence[float] | None = None,
        labelled: bool | None = False,
        may_be_empty: bool = False,
    ) -> Recording:
        """Read a file, a folder, a ``[T, N, 3 + F]`` or ``[T, H, W]`` array, or a list of frames.

        Args:
            timestamps: ``[T]`` seconds, for arrays.
            labelled: Keep the points' ``label`` column, as it is stored. With None, only if any
                frame has one; the other frames' points get -1.
            may_be_empty: Accept frames that are all empty, as a radar's are in an empty room.
        """
        if isinstance(recording, str | os.PathLike):
            path = Path(recording).expanduser()
            with reading(path):
                poses = self.source.poses(path) if self.poses else None
                blocks = Source(self, bool(labelled)).blocks(path)
                return self._join(blocks, poses, labelled, may_be_empty)
        with reading('the array'):
            return self._join(
                memory_frames(recording, self, timestamps), None, labelled, may_be_empty
            )

    def points_of(
        self, columns: Columns, ends: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """A frame's valid ``[m, 3 + F]`` float64 points that are in bounds, and their rows.

        Args:
            ends: ``[frames]`` the row at which each frame ends, if the columns hold several.
        """
        ends = np.array([len(columns['x'])]) if ends is None else ends
        check_limit('POINTS', int(np.diff(ends, prepend=0).max(initial=0)))
        if not len(columns['x']):
            return np.empty((0, 3 + len(self.channels))), np.empty(0, np.int64)
        names = self._names_in(columns)
        with np.errstate(all='ignore'):  # Damaged floats may be huge, or signalling NaNs.
            axes = np.stack([columns[name] for name in names], dtype=np.float64)
            kept = ~placeholders(axes[:3], ends, self)
            if self.scale:
                axes[:3] *= self.scale
            if self.axes:
                axes[:3] = self.axes_matrix @ axes[:3]
            finite = (axes < _LARGEST_VALUE) & (axes > -_LARGEST_VALUE)
        if not finite.all():
            _require_channels(finite, kept, ends, names)
            kept &= finite.all(axis=0)
        if self.bounds is not None:
            low, high = np.reshape(self.bounds, (3, 2)).T[..., None]
            kept &= ((axes[:3] >= low) & (axes[:3] <= high)).all(axis=0)
        rows = np.flatnonzero(kept)
        if self.max_points is not None and len(rows) > self.max_points:
            frames = np.split(rows, np.searchsorted(rows, ends[:-1]))
            rows = np.concatenate([f[thinned_rows(len(f), int(self.max_points))] for f in frames])
        return (axes if len(rows) == len(kept) else axes.take(rows, axis=1)).T, rows

    def pieces(self, video: Video) -> list[tuple[int, int]]:
        """The first frame, and the one after the last, of each stretch between pauses."""
        if self.split_gap is None:
            return [(0, len(video))]
        filled = np.flatnonzero(np.diff(video.ends, prepend=0))
        steps = np.round(np.diff(video.timestamps[filled]) * self.fps, 2)
        runs = np.split(filled, np.flatnonzero(steps > self.split_gap) + 1)
        return [(int(run[0]), int(run[-1]) + 1) for run in runs]

    def _names_in(self, columns: Columns) -> list[str]:
        names = [*XYZ, *(c if c in columns else column_name(c) for c in self.channels)]
        if missing := [name for name in names if name not in columns]:
            unnamed = [name for name in columns if name.startswith(UNNAMED)]
            if len(unnamed) != len(self.channels):  # A plain array's columns go by their order.
                raise ValueError(f'it has no channel {missing[0]!r}, only {list(columns)}')
            return [*XYZ, *unnamed]
        return names

    def _join(
        self,
        blocks: Iterable[Frame | FrameBlock],
        poses: sidecars.Poses | None,
        labelled: bool | None,
        may_be_empty: bool,
    ) -> Recording:
        points, rows, labels = Spool(), Spool(), Spool()
        sizes, input_sizes, timeline = [], [], _Timeline()
        preparer, has_labels = FramePreparer(self), False
        for block in blocks:
            for columns, ends in _in_parts(block.columns, timeline.add(block)):
                prepared, kept = preparer.prepare(columns, ends)
                sizes.append(np.diff(np.searchsorted(kept, ends), prepend=0))
                input_sizes.append(np.diff(ends, prepend=0))
                points.append(prepared)
                rows.append((kept - np.repeat(ends - input_sizes[-1], sizes[-1])).astype(np.int32))
                has_labels |= 'label' in columns
                if labelled is None and 'label' not in columns:
                    labels.append(np.full(len(kept), IGNORE_LABEL, np.int16))
                elif labelled is not False:
                    labels.append(_labels_of(columns, kept).astype(np.int16))
        if (origin := preparer.origin) is None and may_be_empty and timeline.numbers:
            origin, poses = np.zeros(3), None
        if origin is None:
            where = ' within the bounds' if self.bounds else ''
            raise ValueError(f'it holds no points{where}, or only invalid ones such as (0, 0, 0)')
        numbers, seconds = np.array(timeline.numbers), timeline.seconds(self)
        video = Video(
            points.array(),
            np.cumsum(np.concatenate(sizes), dtype=np.int64),
            rising(numbers / self.fps if seconds is None else seconds, self),
            point_labels=labels.array() if labelled or (labelled is None and has_labels) else None,
        )
        if poses is not None:
            origin, video = move_to_world(video, origin, poses, timeline.numbers, self)
        timed = seconds is not None
        return Recording(video, origin, numbers, timed, np.concatenate(input_sizes), rows.array())


class _Timeline:
    """The numbers and times of a recording's frames, as they are read."""

    def __init__(self) -> None:
        self.numbers: list[float] = []
        self._times: list[float | None] = []
        self._sweeps: list[float] = []
        self._unitless = False

    def add(self, block: Frame | FrameBlock) -> np.ndarray:
        """Note a frame, or many. Returns the ``[frames]`` rows at which they end."""
        first = len(self.numbers)
        if isinstance(block, Frame):
            ends = np.array([len(block.columns['x'])])
            self.numbers.append(first if block.number is None else block.number)
            self._times.append(block.time)
        else:
            ends, numbers = block.ends, block.numbers
            self.numbers += (first + np.arange(len(ends)) if numbers is None else numbers).tolist()
            self._times += [None] * len(ends) if block.times is None else block.times.tolist()
        check_limit('FRAMES', len(self.numbers))
        self._sweeps.append(block.sweep)
        self._unitless |= block.unitless
        return ends

    def seconds(self, settings: ReaderSettings) -> np.ndarray | None:
        """``[frames]``, or None if the data has no times."""
        if None in self._times:
            return None
        sweep = float(np.median(self._sweeps))
        return frame_seconds(np.array(self._times), self._unitless, sweep, settings)


class FramePreparer:
    """Makes float32 points of one recording's frames, from a file or a live sensor alike.

    Args:
        reader: Its settings say which points and channels are kept.

    Attributes:
        origin: ``[3]`` what is subtracted from all points, once a frame has had any.
    """

    def __init__(self, reader: RecordingReader) -> None:
        self.reader = reader
        self.origin: np.ndarray | None = None

    def prepare(
        self, columns: Columns, ends: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The next frame's ``[m, 3 + F]`` points, and their rows in its columns.

        Args:
            ends: As for :meth:`RecordingReader.points_of`.
        """
        points, rows = self.reader.points_of(columns, ends)
        if len(points) and self.origin is None:
            first_end = np.inf if ends is None else ends[ends > rows[0]][0]
            self.origin = origin_for(points[rows < first_end])
        if self.origin is not None and self.origin.any():
            points[:, :3] -= self.origin
        return points.astype(np.float32, order='C'), rows

    def prepare_array(self, frame: np.ndarray) -> np.ndarray:
        """The same for ``[n, 3 + F]`` points, or for an ``[H, W]`` depth image."""
        with reading('the frame'):
            (read,) = memory_frames([frame], self.reader)
            return self.prepare(read.columns)[0]


def _in_parts(columns: Columns, ends: np.ndarray) -> Iterator[tuple[Columns, np.ndarray]]:
    """Runs of whole frames, each with its own ``ends``, so that temporary arrays stay small."""
    start = 0
    for part in np.split(ends, np.flatnonzero(np.diff(ends // _ROWS_AT_ONCE)) + 1):
        if len(part):
            yield {name: values[start : part[-1]] for name, values in columns.items()}, part - start
            start = part[-1]


def _require_channels(
    finite: np.ndarray, valid: np.ndarray, ends: np.ndarray, names: list[str]
) -> None:
    """Refuse a frame that would lose all its points to one channel. ``finite`` is ``[C, n]``."""
    starts = np.unique(np.append(0, ends[ends < ends[-1]]))
    has_points = np.logical_or.reduceat(finite[:3].all(axis=0) & valid, starts)
    present = np.logical_or.reduceat(finite, starts, axis=1)[:, has_points].all(axis=1)
    if not present.all():
        raise ValueError(f'a frame has no value of {names[present.argmin()]}: see --channels')


def _labels_of(columns: Columns, rows: np.ndarray) -> np.ndarray:
    if 'label' not in columns:
        if not len(rows):
            return rows
        raise ValueError(f'its points have no label column, only {list(columns)}')
    labels = np.nan_to_num(columns['label'][rows].astype(np.float64), nan=-1)
    labels[np.isin(labels, (2**16 - 1, 2**32 - 1))] = -1  # As unsigned types hold it.
    if len(wrong := labels[(labels != labels.round()) | (np.abs(labels) > _LARGEST_LABEL)]):
        raise ValueError(f'a point has the label {wrong[0]:g}: use whole numbers up to 32,767')
    return labels
