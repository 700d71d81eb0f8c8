"""Choose the score threshold that keeps a stream below a given rate of false alarms.

The recordings are replayed through the model as a live sensor would send them. The command counts
the actions that are found and the false alarms, and can store the threshold in a new checkpoint.
"""

import argparse
import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fourdet.errors import FourdetError
from fourdet.labels import NO_ACTION

from .common import (
    add_checkpoint_arguments,
    add_device_argument,
    add_label_arguments,
    add_reader_arguments,
    add_selection_arguments,
    reader_settings_from,
)
from .inputs import add_check_arguments, require_suffix
from .output import write_json

_STREAM_SETTINGS = ('min_motion', 'pause')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_checkpoint_arguments(parser)
    parser.add_argument(
        'folder',
        metavar='DIR',
        help='a folder of labelled recordings that the model was not trained on',
    )
    parser.add_argument(
        '--negatives',
        nargs='+',
        default=[],
        metavar='PATH',
        help='recordings in which no action happens, or folders of them. False alarms are counted '
        'on these, and between the intervals of a manifest',
    )
    parser.add_argument(
        '--false-alarms',
        type=_rate,
        default=2.0,
        metavar='N',
        help='the highest acceptable number of false alarms per hour (default: 2)',
    )
    parser.add_argument(
        '--min-score',
        type=float,
        metavar='X',
        help='the lowest threshold that may be chosen. With --score-only, the threshold to score',
    )
    parser.add_argument(
        '--out', metavar='FILE.pth', help='write a copy of the checkpoint with the chosen threshold'
    )
    parser.add_argument(
        '--plot', metavar='FILE.png', help='plot the actions found against the false alarms'
    )
    parser.add_argument(
        '--report', metavar='FILE.json', help='write the results at every threshold to this file'
    )
    parser.add_argument(
        '--score-only',
        action='store_true',
        help="score the model's current threshold without choosing a new one, as for a final test",
    )
    parser.add_argument(
        '--allow-shared-groups',
        action='store_true',
        help='also use new recordings of people whom the model was trained on',
    )
    parser.add_argument(
        '--score-training-data',
        action='store_true',
        help='with --score-only, also use recordings that the model was trained on',
    )
    parser.add_argument(
        '--pause', type=float, help='how many seconds a stream waits after an action'
    )
    parser.add_argument(
        '--min-motion',
        type=float,
        help="the share of a frame's points that must move for it to count as motion",
    )
    add_device_argument(parser)
    add_label_arguments(parser)
    parser.add_argument(
        '--split',
        choices=('val', 'test'),
        default='val',
        help='the split to use, if DIR is divided into splits (default: val)',
    )
    add_selection_arguments(parser)
    add_check_arguments(parser)
    add_reader_arguments(parser, 'These override the settings that are stored in the checkpoint.')


def run(args: argparse.Namespace) -> None:
    from fourdet.analysis.calibration import tally_events, write_calibrated
    from fourdet.analysis.enrollment.known import noting_features
    from fourdet.analysis.seen_recordings import RecordingPrints
    from fourdet.checks.learned import THRESHOLD
    from fourdet.spec.calibration import Calibration

    _check_outputs(args)
    stream = _open_stream(args)
    prints = RecordingPrints(stream.inferencer)
    entries, leaks = _new_to_model(args, _entries(args, stream.inferencer.reader.source), prints)
    present, stream.min_score = stream.min_score, 0.0
    with noting_features(stream.inferencer) as features:
        tally = tally_events(stream, entries)
    lowest = args.min_score or 0.0
    threshold = present if args.score_only else tally.threshold_for(args.false_alarms, lowest)
    chosen = None if threshold is None else tally.at(threshold)
    _write_curve(args, tally.curve(), chosen, leaks)
    opening = 'With' if args.score_only else 'Before calibration, with'
    print(f'{opening} a min_score of {present:.4g}:')
    print(*_lines(tally.at(present)), sep='\n')
    if args.score_only:
        return
    _require_enough_negatives(tally.hours, args.false_alarms)
    if chosen is None or not chosen['found']:
        raise FourdetError(
            f'No threshold finds any action with at most {args.false_alarms:g} false alarms an '
            'hour. Raise --false-alarms, or train a model with `fourdet init --negatives`.'
        )
    print(f'With the chosen min_score of {threshold:.4g}:', *_lines(chosen), sep='\n')
    if args.out:
        evidence = args.false_alarms, chosen['false_alarms'], chosen['hours']
        calibration = Calibration(chosen['min_score'], stream.min_motion, stream.pause, *evidence)
        chosen_on = prints.as_source(entries, THRESHOLD)
        write_calibrated(stream.inferencer.checkpoint, calibration, args.out, features, chosen_on)
    print(f'Wrote {args.out}' if args.out else 'To store this threshold, give --out FILE.pth.')


def _open_stream(args: argparse.Namespace) -> Any:
    """Open the model as a stream, with ``--min-score`` or else its current threshold."""
    from fourdet.runtime import StreamingRecognizer
    from fourdet.runtime.streaming.policy import StreamSettings
    from fourdet.spec.calibration import stored_min_score

    given = {name: x for name in _STREAM_SETTINGS if (x := getattr(args, name)) is not None}
    if args.min_score is not None or not args.score_only:  # The stored one may be outdated.
        given['min_score'] = args.min_score or 0.0
    settings, given['insist'] = reader_settings_from(args), args.insist
    stream = StreamingRecognizer(args.checkpoint, args.device, args.imports, settings, **given)
    if not stream.has_events:
        raise FourdetError(
            f'{args.checkpoint} labels points rather than actions, so it has no threshold.'
        )
    if args.min_score is None:
        calibration = stream.inferencer.spec.calibration
        stream.min_score = stored_min_score(calibration, StreamSettings.min_score)
    return stream


def _rate(text: str) -> float:
    if not 0 < (rate := float(text)) < math.inf:
        raise argparse.ArgumentTypeError(f'must be a number above 0, got {text!r}')
    return rate


def _check_outputs(args: argparse.Namespace) -> None:
    require_suffix(args.out, '.pth')
    require_suffix(args.plot, '.png', '.svg', '.pdf')
    require_suffix(args.report, '.json')
    if args.out and args.score_only:
        raise FourdetError('--score-only does not write a checkpoint, so leave out --out.')
    if args.score_training_data and not args.score_only:
        raise FourdetError(
            '--score-training-data needs --score-only, because a threshold must be chosen on '
            'recordings that the model was not trained on.'
        )
    if args.split == 'test' and not args.score_only:
        raise FourdetError(
            'A threshold must not be chosen on the test split. Choose it with --split val, and '
            'then test it with --split test --score-only.'
        )
    if args.out and Path(args.checkpoint).suffix.lower() == '.onnx':
        raise FourdetError(
            '--out cannot write an ONNX file. Calibrate the .pth checkpoint, and then export it.'
        )


def _entries(args: argparse.Namespace, source: Any) -> list[Any]:
    """List the labelled recordings, followed by the negatives."""
    from fourdet.datasets.catalog import list_recordings
    from fourdet.datasets.negatives import list_unlabelled
    from fourdet.datasets.selection import Selection
    from fourdet.scaffold.survey import find_manifest

    idle = {entry.path.resolve(): entry for entry in list_unlabelled(args.negatives, source)}
    for entry in idle.values():
        entry.name, entry.label = f'{NO_ACTION}: {entry.name}', NO_ACTION
    root, selection = Path(args.folder).expanduser(), Selection(args.include, args.exclude)
    manifest = find_manifest(root, args.manifest)
    found = list_recordings(root, source, args.pattern, manifest, selection).entries
    entries = [x for x in found if x.split in (None, args.split) and x.path.resolve() not in idle]
    has_actions = list(map(_has_actions, entries))
    if not any(has_actions):
        raise FourdetError(f'{root} has no recording of an action in the {args.split} split.')
    has_idle_time = idle or not all(has_actions) or any(x.segments for x in entries)
    if not has_idle_time and (args.plot or not args.score_only):
        raise FourdetError(
            'False alarms are counted where no action happens. Give such recordings with '
            '--negatives, or a manifest with the start and the end of each action.'
        )
    return [*entries, *idle.values()]


def _has_actions(entry: Any) -> bool:
    """An unlabelled recording counts as an action, so that its missing label is reported."""
    return not entry.labels or set(entry.labels) != {NO_ACTION}


def _new_to_model(
    args: argparse.Namespace, entries: list[Any], prints: Any
) -> tuple[list[Any], dict[str, dict[str, str]]]:
    """Leave out the recordings that the model was trained on and any copies, and warn of them.

    Returns:
        The recordings to score, and the ``leaks/`` entries of the report.
    """
    from fourdet.checks.learned import LABELS, PRETRAINING, SAME_GROUP, THRESHOLD, describe

    found = prints.find_seen(entries, Path(args.folder).expanduser(), not args.allow_shared_groups)
    trained = found.get(LABELS, {})
    left_out = {} if args.score_training_data else trained
    kept = [entry for entry in entries if entry.name not in left_out]
    for kind, has_actions in ('actions', True), ('negatives', False):
        before, after = ([_has_actions(x) == has_actions for x in some] for some in (entries, kept))
        if any(before) and not any(after):
            only_groups = set(left_out.values()) == {SAME_GROUP}
            raise FourdetError(
                f"All the {kind} overlap the model's training data: {describe(left_out)}. "
                'Give other recordings'
                + (
                    ', or give --allow-shared-groups if these same people will use the model.'
                    if only_groups
                    else '.'
                )
            )
    kinds = ([x for x in kept if _has_actions(x) == kind] for kind in (True, False))
    copies = {name: other for some in kinds for name, other in prints.find_copies(some).items()}
    kept = [entry for entry in kept if entry.name not in copies]
    notes = {
        'left_out': (left_out, "are left out because they overlap the model's training data"),
        'trained_on': ({} if left_out else trained, "overlap the model's training data"),
        'pretrained_on': (
            found.get(PRETRAINING, {}),
            'overlap the unlabelled data that the model was pre-trained on',
        ),
        'calibrated_on': (
            found.get(THRESHOLD, {}) if args.score_only else {},
            'overlap those that the threshold was chosen on, so expect more errors on new data',
        ),
    }
    leaks = {key: seen for key, (seen, _) in notes.items() if seen}
    for key, seen in leaks.items():
        _warn(f'{len(seen):,} recordings {notes[key][1]}: {describe(seen)}.')
    if copies:
        leaks['copies'], (name, original) = copies, next(iter(copies.items()))
        _warn(
            f'{len(copies):,} recordings are left out because they are copies of others. For '
            f'example, {name} is a copy of {original}.'
        )
    return kept, {f'leaks/{key}_videos': seen for key, seen in leaks.items()}


def _warn(message: str) -> None:
    print(f'WARNING: {message}', file=sys.stderr)


def _write_curve(
    args: argparse.Namespace, curve: list[dict], chosen: dict | None, leaks: dict[str, Any]
) -> None:
    from fourdet.visualization.curves import plot_trade_off

    if args.report:
        write_json({'chosen': chosen, 'curve': curve, **leaks}, args.report)
    if args.plot and not curve[0]['hours']:
        raise FourdetError('--plot needs time in which no action happens. Give --negatives.')
    if args.plot:
        plot_trade_off(curve, chosen, args.false_alarms, args.plot)


def _lines(row: dict[str, Any]) -> Iterator[str]:
    yield (
        f'  {row["found"]:,} of {row["actions"]:,} actions found '
        f'({row["found"] / row["actions"]:.1%}). Wrong labels: {row["wrong_labels"]:,}, duplicate '
        f'events: {row["doubles"]:,}, events between actions: {row["unmatched"]:,}'
    )
    if row['hours']:
        yield (
            f'  {row["false_alarms_per_hour"]:,.1f} false alarms an hour ({row["false_alarms"]:,} '
            f'in {row["hours"]:.3g} hours). With 95% confidence, the true rate is below '
            f'{row["most_per_hour"]:,.1f}'
        )
    if row['median_delay'] is not None:
        yield f'  The median delay after the end of an action is {row["median_delay"]:.2f} s'


def _require_enough_negatives(hours: float, wanted: float) -> None:
    from fourdet.evaluation.events import most_expected

    if hours < (needed := most_expected(0) / wanted):
        lowest = f', or give --false-alarms {math.ceil(most_expected(0) / hours)}' if hours else ''
        raise FourdetError(
            f'{hours:.3g} idle hours are too few to confirm a rate of {wanted:g} false '
            f'alarms an hour, even if none occurs. Give --negatives for a total of {needed:.3g} '
            f'hours{lowest}.'
        )
