"""Finds the recording among a file's named arrays, and splits it into frames."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .columns import (
    RGB,
    Columns,
    Frame,
    FrameBlock,
    Stored,
    column_name,
    from_depth,
    from_matrix,
    from_records,
    name_columns,
    stated_times,
)
from .decoding import check_limit
from .layouts import frames_of, organised_scan, require_fit
from .listing import natural_key
from .paging import mapped_file, release_pages
from .rows import headers_for, in_order_of_names, split_rows
from .settings import ReaderSettings

_USUAL_NAMES = (
    'points', 'point_clouds', 'pointclouds', 'point_cloud', 'pc', 'pcd', 'xyz',
    'depth', 'depths', 'data', 'frames',
)  # fmt: skip
_FRAMES_BETWEEN_RELEASES = 16


def array_frames(
    arrays: Mapping[str, Stored], settings: ReaderSettings, matlab: bool = False
) -> Iterator[Frame | FrameBlock]:
    """Yield the frames of the array that ``settings.key`` names, or that looks like a recording.

    The other arrays may supply the frames' times and numbers, and more columns for the points.

    Args:
        arrays: The file's arrays, by name.
        settings: The reader's settings.
        matlab: If the shape allows it, take the last axis for time, as is usual in MATLAB.
    """
    parts = [part for x in arrays.values() for part in (x[:1] if isinstance(x, list) else [x])]
    maps = set(map(mapped_file, parts))
    for count, block in enumerate(_split_arrays(arrays, settings, matlab), 1):
        yield block
        if count % _FRAMES_BETWEEN_RELEASES == 0:  # A mapped file may be larger than the memory.
            release_pages(*maps)


def _split_arrays(
    arrays: Mapping[str, Stored], settings: ReaderSettings, matlab: bool = False
) -> Iterator[Frame | FrameBlock]:
    arrays, numberings = _with_numbered_joined(arrays)
    key = _main_key(arrays, settings.key)
    main, written = arrays[key], _names_beside(arrays, key)
    others = {name: arrays[full] for name, full in written.items()}
    main_name = column_name(key.rpartition('/')[2])
    if isinstance(main, np.ndarray) and main.ndim == (1 if main.dtype.names else 2):
        yield _of_one_matrix(main, main_name, others, written.get('time'), settings)
        return
    if isinstance(main, np.ndarray) and (scan := organised_scan(main, settings)) is not None:
        yield Frame(_columns(scan, False, settings, others))
        return
    frames, depth = frames_of(main, main_name, settings, matlab)
    check_limit('FRAMES', len(frames))
    clocks, unitless = {'frame': numberings.get(key, np.arange(len(frames)))}, False
    for name in ('frame', 'time'):
        if name in others and _is_vector(others[name]):
            # An array named t may be a camera's translation.
            is_translation = written[name].lower() == 't'
            if len(clock := np.ravel(others[name])) == len(frames):
                clocks[name] = clock
            elif not is_translation:
                raise ValueError(
                    f'it has {len(frames)} frames, but its array {written[name]} has {len(clock)} '
                    'values'
                )
    if 'time' in clocks:
        clocks['time'], unitless = stated_times(clocks['time'], written['time'])
    others = {name: x for name, x in others.items() if _length(x) == len(frames)}
    numbers = clocks['frame'].astype(np.float64)
    for place in np.argsort(numbers) if in_order_of_names(numbers) else range(len(frames)):
        own = {name: stored[place] for name, stored in others.items() if name not in clocks}
        time = float(clocks['time'][place]) if 'time' in clocks else None
        columns = _columns(frames[place], depth, settings, own)
        yield Frame(columns, float(clocks['frame'][place]), time, unitless)


def memory_frames(
    recording: Any, settings: ReaderSettings, timestamps: Sequence[float] | None = None
) -> Iterator[Frame | FrameBlock]:
    """Yield the frames of an array or a list in memory.

    It may have the layout of the reader's files, or the usual ``[n, 3 + F]`` for each frame.
    """
    listed = isinstance(recording, list | tuple)
    stored: Stored = list(map(np.asarray, recording)) if listed else np.asarray(recording)
    arrays = {'data': stored}
    if timestamps is not None:
        arrays['time_s'] = np.asarray(timestamps, np.float64)
    if settings.layout or settings.columns:
        parts = stored if isinstance(stored, list) else [stored]
        shape = next((part.shape for part in parts if part.size), ())
        settings = _as_far_as_they_fit(settings, shape)
    return _split_arrays(arrays, replace(settings, key='data') if settings.key else settings)


def _as_far_as_they_fit(settings: ReaderSettings, shape: tuple[int, ...]) -> ReaderSettings:
    """Drop the settings ``layout`` and ``columns`` if an array of this shape does not fit them."""
    layout = settings.layout or 'TNC'
    layout = layout if len(shape) == 3 else layout.replace('T', '')
    try:
        require_fit(layout, shape, '', settings)
    except ValueError:
        return replace(settings, layout=None, columns=None)
    width, usual = dict(zip(layout, shape, strict=True)).get('C'), 3 + len(settings.channels)
    if width and shape[-1] == usual and width != len(settings.columns or range(usual)):
        return replace(settings, layout=None, columns=None)
    return settings


def _of_one_matrix(
    matrix: np.ndarray,
    name: str,
    others: Mapping[str, Stored],
    time_header: str | None,
    settings: ReaderSettings,
) -> Frame | FrameBlock:
    """Read a matrix: one frame, or a whole recording with a frame or time for each point."""
    (frame,), depth = frames_of([matrix], name, settings)
    if not (depth or frame.dtype.names) and frame.size and frame.dtype.kind in 'fiu':
        headers = headers_for(frame, settings)
        named = name_columns(headers)
        if named.keys() & {'frame', 'time'}:
            stored = _beside(others, frame.shape[:1]) | dict(zip(headers, frame.T, strict=True))
            return split_rows(stored, settings)
    columns = _columns(frame, depth, settings, others)
    if not ('frame' in columns or settings.frame_column or settings.frame_seconds) or depth:
        return Frame(columns)
    if time_header and 'time' in columns:  # Restore the name, because it may state the unit.
        columns[time_header.rpartition('/')[2]] = columns.pop('time')
    return split_rows(columns, settings)


def _names_beside(arrays: Mapping[str, Stored], key: str) -> dict[str, str]:
    """Map standard names to the other arrays in the same HDF5 group as ``key``, or above it."""
    homes = {name: name[: name.rfind('/') + 1] for name in arrays if name != key}
    near = [name for name, home in homes.items() if key.startswith(home)]
    near.sort(key=lambda name: len(homes[name]))
    return {column_name(name.rpartition('/')[2]): name for name in near}


def _length(stored: Stored) -> int:
    return len(stored) if isinstance(stored, list) or stored.ndim else 0


def _is_vector(stored: Stored) -> bool:
    if isinstance(stored, list):
        return False
    return stored.dtype.kind in 'fiu' and stored.size == max(stored.shape, default=0)


def _with_numbered_joined(
    arrays: Mapping[str, Stored],
) -> tuple[dict[str, Stored], dict[str, np.ndarray]]:
    """Join arrays with names such as ``frame_0`` or ``0/points`` into lists of frames.

    Returns:
        The arrays, and the frame numbers of each new list.
    """
    series = defaultdict(list)
    for name in sorted(arrays, key=natural_key):
        match, stored = re.fullmatch(r'(\D*)(\d{1,15})(/\D*)?', name), arrays[name]
        if match and isinstance(stored, np.ndarray):
            whole = (match[1].rstrip('_-/ ') or 'frames') + (match[3] or '')
            series[whole].append((int(match[2]), name))
    joined, numberings = dict(arrays), {}
    for whole, members in series.items():
        if len(members) > 1:
            numberings[whole] = np.array([number for number, _ in members])
            joined[whole] = [np.asarray(joined.pop(name)) for _, name in members]
    return joined, numberings


def _main_key(arrays: Mapping[str, Stored], key: str | None) -> str:
    if key is not None and len(arrays) > 1:
        if key not in arrays:
            raise ValueError(f'it holds no array named {key!r}, only {list(arrays)[:10]}')
        return key
    fitting = [
        name
        for name, x in arrays.items()
        if isinstance(x, list) or x.dtype.names or (x.ndim > 1 and x.dtype.kind in 'fiu')
    ]
    fitting = [name for name in fitting if _length(arrays[name])] or fitting
    for found in (
        *([n for n in fitting if n.rpartition('/')[2].lower() == usual] for usual in _USUAL_NAMES),
        [name for name in fitting if isinstance(arrays[name], list)],
        [name for name in fitting if not _is_vector(arrays[name])] if fitting[1:] else fitting,
    ):
        if len(found) == 1:
            return found[0]
    if not fitting:
        raise ValueError(f'it holds no points and no depth images, only {list(arrays)[:10]}')
    raise ValueError(f'any of {fitting[:10]} could be the recording. Choose one with --key')


def _columns(
    frame: np.ndarray, depth: bool, settings: ReaderSettings, others: Mapping[str, Stored]
) -> Columns:
    """Return a frame's columns, and those arrays in ``others`` that have a value per point."""
    if frame.dtype.names:
        return from_records(frame)
    if not depth:
        places = frame.shape[:-1]
        points = frame.reshape(math.prod(places), frame.shape[2]) if frame.ndim == 3 else frame
        return _beside(others if frame.size else {}, places) | from_matrix(points, settings)
    if frame.ndim != 2 or frame.dtype.kind not in 'fiu':
        raise ValueError(f'a depth image must be [H, W] numbers, got {list(frame.shape)}')
    beside = _beside(others if frame.size else {}, frame.shape)
    return {name: x[frame.ravel() > 0] for name, x in beside.items()} | from_depth(frame, settings)


def _beside(others: Mapping[str, Stored], places: tuple[int, ...]) -> Columns:
    """Return, as columns, the arrays whose shape begins with ``places``."""
    columns: Columns = {}
    for name, values in others.items():
        if not isinstance(values, np.ndarray) or values.dtype.kind not in 'fiub':
            continue
        if values.shape[: len(places)] == places and values.ndim <= len(places) + 1:
            rows = values.reshape(math.prod(places), -1)
            names = [name] if rows.shape[1] == 1 else [f'{name}_{i}' for i in range(rows.shape[1])]
            if rows.shape[1] == 3 and re.fullmatch('rgb|colou?rs?', name):
                names = list(RGB)
            columns = dict(zip(names, rows.T, strict=True)) | columns
    return columns
