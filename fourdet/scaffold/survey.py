"""Surveys a user's folder, and writes its task, classes, channels and splits as a config."""

import dataclasses
import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fourdet.checks.people import person_in
from fourdet.datasets.catalog import Catalog, list_recordings
from fourdet.datasets.labelling import LABELLINGS, VideoLabels, labelling_of
from fourdet.datasets.selection import Selection
from fourdet.errors import FourdetError
from fourdet.io import RecordingReader
from fourdet.io.columns import XYZ, column_name
from fourdet.io.label_maps import LabelMap
from fourdet.io.listing import visible_entries
from fourdet.io.manifest import is_manifest
from fourdet.io.settings import guessing
from fourdet.labels import NO_ACTION
from fourdet.runtime.tasks import Task, all_tasks

from .findings import catalog_findings
from .held_out import choose_held_out
from .people import find_group_prefix
from .point_classes import point_classes
from .reading import infer_label_column, infer_pose_scale, infer_reading, peek

# Columns that are not used as channels: counters, ids, labels, a lidar's second return, and
# directions, which would not rotate with the points.
_NO_MEASUREMENT = re.compile(
    r'(.*_|obj|object)?(id|idx|index|obj|ring|line|tag|time|frame|gt)s?|alpha'
    r'|tid|track|cluster'
    r'|.*(label|class|semantic|instance|segment|panoptic).*'
    r'|(num|n)_.*|(n|normal_?|v|vel_?|velocity_?)[xyz]|normals_\d'
    r'|(det_?obj|det|detection|point|pt|target|obj|object)_?(id|idx|index|no|nr|num|number)?'
    r'|(.*_)?(row|col|column|counter)|([xyz]|range|signal|reflectivity|flags)2'
)
_PEEKED_RECORDINGS, _FEWEST_COUNTED_STEPS = 12, 8
_CACHED_POINTS = 2048


def spread_over(items: Sequence[Any], count: int) -> list[Any]:
    """Pick at most ``count`` items, evenly spread over the sequence."""
    return list(items[:: math.ceil(len(items) / count)])


def survey(
    root: Path,
    reading: dict[str, Any],
    task: Task | None,
    pattern: str | None,
    manifest: str | None,
    test_groups: Sequence[str],
    ignore_labels: Sequence[int],
    choose_channels: Callable[..., list[str]] | None = None,
    *,
    selection: Selection,
    has_negatives: bool = False,
    label_map: LabelMap | None = None,
    find_groups: bool = True,
    **scene: Any,
) -> tuple[dict[str, Any], list[str]]:
    """Return the config of a ``Recordings`` dataset, and remarks on what was found.

    Args:
        task: By default, the task is chosen by the labels that the folder has.
        reading: The reader's settings that the user gave. The others are derived.
        choose_channels: Returns the channels, given the measured columns, any that the user
            named, and the list of remarks.
        find_groups: Look for people in the paths, unless the recordings have groups already.
        scene: The dataset's ``scene`` and ``empty_scene``, where they are given.
    """
    manifest = find_manifest(root, manifest)

    def listed(settings: dict[str, Any]) -> tuple[Catalog, list[Path]]:
        source = RecordingReader.from_settings(settings).source
        catalog = list_recordings(root, source, pattern, manifest, selection, **scene)
        return catalog, [entry.path for entry in spread_over(catalog.entries, _PEEKED_RECORDINGS)]

    with guessing():  # Whether a file is a frame or a recording depends on how it is read.
        catalog, sample = listed({**reading, 'label_column': None})
    how_it_is_read: list[str] = []
    reading = infer_reading(reading, sample, how_it_is_read)
    names_labels = manifest or '{label}' in (pattern or '')
    if not names_labels and (task is None or task.labelled in ('videos', 'frames')):
        reading |= infer_label_column(reading, sample, len(catalog.labels) > 1, how_it_is_read)
    reader, (catalog, sample) = RecordingReader.from_settings(reading), listed(reading)
    entries, peeked = catalog.entries, peek(reader, sample)
    filled = [frame.columns for frames in peeked for frame in frames if len(frame.columns['x'])]
    columns = [name for name in next(iter(filled), ()) if all(name in other for other in filled)]
    task_was_given = task is not None
    if has_negatives:
        task = _task_with_negatives(task, catalog)
    else:
        task = _choose_task(task, catalog, any('label' in frame for frame in filled), reader)
    labelling = labelling_of(task)

    kind = 'subjects, to be cut out of the recordings' if scene else 'recordings'
    remarks = [f'{len(entries):,} {kind} in {root}, such as {entries[0].name!r}']
    remarks += catalog_findings(catalog, selection, task)
    if task.labelled is None and not task_was_given:
        remarks.append(
            'Found no two classes in folder names, --pattern or a manifest: pre-training'
        )
    prefix = None
    if find_groups and not any(entry.group for entry in entries):
        prefix = find_group_prefix(entries, task, has_pattern=bool(pattern or manifest))
    if prefix:
        for entry in entries:
            entry.group = person_in(entry.name, prefix)
        remarks.append(
            f'Found {len({entry.group for entry in entries}):,} people in the paths, such as '
            f'{entries[0].group!r}. Each stays on one side of the split (see --no-groups)'
        )
    remarks += how_it_is_read
    derived: dict[str, Any] = {}
    columns = [name for name in columns if name != column_name(reader.label_column or '')]
    measured = measurements(columns, filled)
    if choose_channels:
        derived['channels'] = choose_channels(measured, reading.get('channels'), remarks)
    reading = {'channels': measured, **reading, **derived}
    used = {*XYZ, *reading['channels'], *map(column_name, reading['channels'])}
    unused = [name for name in columns if name not in used]
    remarks.append(
        f'Channels beside xyz: {", ".join(reading["channels"]) or "none"}'
        + (f'. Not used: {", ".join(unused)} (see --channels)' if unused else '')
    )
    dataset: dict[str, Any] = {
        'type': 'Recordings',
        'data_root': str(root),
        'task': task.config_name,
    }
    listing: dict[str, Any] = {'pattern': pattern, 'group_prefix': prefix, 'manifest': manifest}
    listing |= dataclasses.asdict(selection) | scene
    dataset |= {key: value for key, value in listing.items() if value}
    if labelling.in_points:
        posed = [entry for entry in entries if any('poses.' in f.name for f in entry.files)]
        if posed and reading.get('poses', True):
            reading['poses'] = True
            remarks.append(f'Sensor poses: found for {len(posed):,} recordings')
    if reading.get('poses'):
        reading |= infer_pose_scale(reading, spread_over(sample, 3), remarks)
    if labelling.in_points:
        reader = RecordingReader(**reading)
        dataset |= point_classes(entries, reader, ignore_labels, label_map, remarks)
    elif label_map:
        raise FourdetError(
            f'--label-map names the labels of points, and the task is {task.config_name}.'
        )
    else:
        reading['max_points'] = _CACHED_POINTS
        if classes := labelling.classes_in(catalog):
            dataset['classes'] = classes
    dataset['reader'] = reading
    dataset['held_out'] = choose_held_out(entries, test_groups, task, root, remarks)
    return dataset, remarks


def find_manifest(root: Path, given: str | None) -> str | None:
    if given is not None:
        path = Path(given).expanduser()
        path = path.resolve() if path.is_file() else root / path
        return path.relative_to(root).as_posix() if path.is_relative_to(root) else str(path)
    entries = visible_entries(root) if root.is_dir() else []
    found = [p.name for p in entries if p.suffix.lower() in ('.csv', '.tsv') and is_manifest(p)]
    if len(found) > 1:
        raise FourdetError(f'{root} holds the manifests {found}. Choose one with --manifest.')
    return found[0] if found else None


def _choose_task(
    task: Task | None, catalog: Catalog, has_label_column: bool, reader: RecordingReader
) -> Task:
    """Check that the folder has the labels for a given task, or choose the task by its labels."""
    found = [kind for kind, x in LABELLINGS.items() if x.is_found(catalog, has_label_column)]
    task = task or _default_task(found[0])
    labelling = labelling_of(task)
    if task.labelled not in found:
        raise FourdetError(f'--task {task.config_name} needs {labelling.needs}.')
    if reader.split_gap is not None and labelling.is_dense:
        raise FourdetError(
            f'--split-gap cuts out single actions, and the task is {task.config_name}.'
        )
    return task


def _default_task(labelled: str | None) -> Task:
    return next(
        task
        for task in all_tasks()
        if task.labelled == labelled and task.recipe and task.recipe.is_default
    )


def _task_with_negatives(task: Task | None, catalog: Catalog) -> Task:
    """Check the task for a folder with negatives. It needs only one class besides them."""
    task = task or _default_task('videos')
    if labelling_of(task) is not VideoLabels:
        raise FourdetError(f'--negatives is for a classifier, and the task is {task.config_name}.')
    if not catalog.labels - {NO_ACTION}:
        raise FourdetError(
            '--negatives needs labelled actions, from folder names, --pattern or --manifest.'
        )
    return task


def measurements(columns: list[str], frames: list[dict[str, np.ndarray]]) -> list[str]:
    """Return the columns that measure something: they are finite, and vary within a frame."""
    names = []
    for name in columns:
        if name not in XYZ and not _NO_MEASUREMENT.fullmatch(name):
            values = [frame[name][np.isfinite(frame['x'])] for frame in frames]
            finite = all(np.isfinite(some).all() for some in values)
            single = all(len(some) < 2 for some in values)
            varies = single or any((some != some[:1]).any() for some in values)
            if finite and varies and not _numbers_the_points(values):
                names.append(name)
    return names


def _numbers_the_points(frames: list[np.ndarray]) -> bool:
    """Whether a column, given as ``[n]`` values per frame, is a counter under any name.

    The points may have been sorted or filtered since they were numbered.
    """
    steps = np.concatenate([np.diff(np.sort(values.astype(np.float64))) for values in frames])
    return bool(len(steps) >= _FEWEST_COUNTED_STEPS and steps.all() and (steps == 1).mean() >= 0.5)
