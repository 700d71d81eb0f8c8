"""Drafts a config for a folder of recordings, with a report of what was found and chosen."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from fourdet.datasets import Recordings
from fourdet.datasets.info import recording_of
from fourdet.datasets.selection import Selection, relative_pattern
from fourdet.errors import FourdetError
from fourdet.runtime.tasks import Task, find_task

from .always_on import AlwaysOn
from .config_text import config_text, recipe_of
from .encoder import Encoder
from .findings import copy_findings, video_findings
from .held_out import (
    cached_dataset,
    find_copies,
    freeze_shares,
    leave_out_copies,
    require_classes_in_training,
    settle_held_out,
)
from .point_classes import find_label_map
from .sizes import FEWEST_SCAN_POINTS, measure_scans, measure_sizes, with_place_if_needed
from .start import Start
from .survey import survey


class Draft(NamedTuple):
    """The text of a config, the lines of its report, and its task and number of epochs."""

    text: str
    report: list[str]
    task: Task
    epochs: int


def draft_config(
    root: Path,
    reading: dict[str, Any],
    task_name: str | None = None,
    pattern: str | None = None,
    manifest: str | None = None,
    test_groups: Sequence[str] = (),
    ignore_labels: Sequence[int] = (),
    pretrained: str | None = None,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    scene: dict[str, Any] | None = None,
    always_on: AlwaysOn | None = None,
    label_map: str | None = None,
    find_groups: bool = True,
    imports: Sequence[str] = (),
) -> Draft:
    """Inspect the recordings in ``root``, and draft a config that suits them.

    Every recording is read and cached, so that a damaged one is reported before training starts.
    Most arguments are the flags of ``fourdet init`` with the same names.

    Args:
        reading: The reader's settings that the user gave. The others are inferred.
        pretrained: The encoder to start from, or ``'none'``. The default is ``people``, if that
            suits the recordings.
        imports: The modules of plugins, already imported, that the config must import too.
    """
    task = find_task(task_name) if task_name else None
    if task:
        recipe_of(task)  # Report a task without a recipe before the recordings are read.
    always_on = always_on or AlwaysOn()
    encoder = Encoder.read(pretrained) if pretrained and pretrained != 'none' else None
    choose = encoder.choose_channels if encoder else None
    selection = Selection(
        include=[relative_pattern(text, root) for text in include],
        exclude=[relative_pattern(text, root) for text in exclude] + always_on.within(root),
    )
    cfg, report = survey(
        root,
        reading,
        task,
        pattern,
        manifest,
        test_groups,
        ignore_labels,
        choose,
        selection=selection,
        has_negatives=bool(always_on.negatives),
        label_map=find_label_map(label_map) if label_map else None,
        find_groups=find_groups,
        **(scene or {}),
    )
    cfg |= always_on.windows
    task = find_task(cfg['task'])
    recipe = recipe_of(task)
    if encoder and not recipe.encoder_template:
        raise FourdetError(
            f'--pretrained cannot be used for {task.config_name}, which is the task for {root}. '
            'Choose classification or pretraining with --task, or load the weights with '
            '`fourdet train --load-from`.'
        )
    everything = cached_dataset(cfg)
    always_on.check_windows_apart(everything)
    copies = find_copies(everything)
    report += copy_findings(everything, copies)
    chosen = cfg['held_out'].keys() - ({'test'} if test_groups else set())
    cfg['held_out'] = settle_held_out(everything, freeze_shares(everything), chosen, copies)
    everything = leave_out_copies(cfg, copies, report)
    require_classes_in_training(everything)
    splits = [side for side in ('train', 'val', 'test') if side in everything.sides.values()]
    if 'train' not in splits or (task.labelled and 'test' not in splits):
        raise FourdetError(
            f'{root} has too few recordings or groups to form both a training and a test split. '
            'Add recordings, or hold out fewer groups.'
        )
    report += _describe_splits(task, everything, splits)
    report += video_findings(everything)
    if 'empty_scene' in cfg:
        report.append(
            'The checkpoint will not store the empty scene, so give --empty-scene to '
            '`fourdet infer` and `fourdet live` too'
        )

    training = [p for p, v in enumerate(everything.videos) if everything.sides[v.name] == 'train']
    sizes = measure_sizes(everything, training, recipe)
    if task.labelled == 'videos' and sizes.typical_frames < 2:
        raise FourdetError(
            f'Most recordings in {root}, such as {everything.videos[0].name!r}, have only one '
            'frame, and an action needs several. If each file is one frame, put the frames of each '
            'recording into a folder of their own.'
        )
    if sizes.typical_points < 2:
        report.append(
            'Warning: most frames have only one point. If each point has its own timestamp, '
            'group the points into frames with --frame-seconds'
        )
    report.append(
        f'Typically {sizes.typical_frames} frames of {sizes.typical_points:,} points'
        + (' (after thinning)' if sizes.typical_points == cfg['reader'].get('max_points') else '')
    )
    start = Start(task, everything, training, sizes, reading, cfg['reader'], report)
    if encoder:
        start.from_named(encoder)
    elif not pretrained and recipe.encoder_template:
        encoder = start.by_default()
    if task.rates_windows and not encoder:
        sizes = with_place_if_needed(sizes, everything, training)
    if sizes.uses_place:
        report.append(
            "The classes differ by where they happen, so the model also gets each point's place. "
            'Keep the sensor where it was, or train again after you move it'
        )
    scans = None
    if recipe.scan_template and sizes.typical_points >= FEWEST_SCAN_POINTS:
        scans = measure_scans(everything, training, bool(cfg['reader'].get('poses')))
        seconds = (scans.frames - 1) / cfg['reader']['fps']
        sizes = replace(sizes, unit=scans.unit, epochs=scans.epochs, clip_seconds=seconds)
        report.append(
            f"Chose the lidar recipe: voxels of {scans.voxel:g} in the data's unit of length, "
            f'{scans.tiles} tiles of {scans.tile_points:,} points for each scan, '
            + ('two past scans' if scans.frames > 1 else 'no past scans (they would need poses)')
            + f', and {100 * sizes.epochs:,} training steps'
        )
    elif encoder:
        sizes = replace(sizes, epochs=encoder.epochs(sizes))
        report.append(
            f'Chose the model and the clip size of {encoder.source}, and '
            f'{100 * sizes.epochs:,} training steps'
        )
    else:
        report.append(
            f'Chose clips of {sizes.frames} frames of {sizes.points} points, and '
            f'{100 * sizes.epochs:,} training steps. Coordinates are divided by {sizes.unit:g}, '
            f"and the tube radius is {sizes.radius * sizes.unit:.3g} in the data's unit of length"
        )
    whole = '' if recipe.clip_frames else 'a whole video, '
    report.append(f'A clip covers {whole}about {sizes.clip_seconds:.3g} seconds')
    oversample = always_on.add_negatives(cfg, everything, sizes, report)
    text = config_text(cfg, sizes, splits, encoder, oversample, scans, imports)
    return Draft(text, report, task, sizes.epochs)


def _describe_splits(task: Task, everything: Recordings, splits: list[str]) -> Iterator[str]:
    """Yield the report's lines about the task, its classes and the contents of each split."""
    classes = everything.classes
    named = f', with {len(classes)} classes: {classes}' if classes else ''
    yield f'Task: {task.config_name}{named}'
    for side in splits:
        videos = [info for info in everything.videos if everything.sides[info.name] == side]
        groups = list(dict.fromkeys(info.group for info in videos if info.group is not None))
        yield f'{side}: {len(videos):,} videos' + (f' from the groups {groups}' if groups else '')
        labels = {info.label for info in videos} - {None}
        if labels and (absent := [x for label, x in enumerate(classes) if label not in labels]):
            yield f'Warning: the {side} split has no video of the classes {absent}'
    trained, tested = (
        {recording_of(name) for name, own in everything.sides.items() if own == side}
        for side in ('train', 'test')
    )
    if shared := trained & tested:
        yield (
            f'Too few recordings could be held out whole, so {len(shared):,} of them give videos '
            'to both training and testing. Expect a lower accuracy on a new recording'
        )
    if task.labelled and 'val' not in splits:
        yield 'There is no validation split, because it would leave too few videos for training'
