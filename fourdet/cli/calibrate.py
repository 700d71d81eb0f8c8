"""Score a model's events in a stream, and store the threshold for a rate of false alarms."""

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
    add_reader_arguments,
    add_selection_arguments,
    reader_settings_from,
    write_json,
)
from .inputs import add_check_arguments, require_suffix

_STREAM_SETTINGS = ('min_motion', 'pause')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_checkpoint_arguments(parser)
    parser.add_argument(
        'folder', metavar='DIR', help='labelled recordings that the model was not trained on'
    )
    parser.add_argument(
        '--negatives',
        nargs='+',
        default=[],
        metavar='PATH',
        help='recordings in which nothing happens, or folders of them',
    )
    parser.add_argument(
        '--false-alarms', type=_rate, default=2.0, metavar='N', help='the most in an hour (2)'
    )
    parser.add_argument(
        '--min-score',
        type=float,
        metavar='X',
        help='choose no lower threshold; or with --score-only, score this one',
    )
    parser.add_argument('--out', metavar='FILE.pth', help='the calibrated copy of the checkpoint')
    parser.add_argument('--plot', metavar='FILE.png', help='actions found against false alarms')
    parser.add_argument('--report', metavar='FILE.json', help='the figures at every threshold')
    parser.add_argument(
        '--score-only',
        action='store_true',
        help="score the model's present threshold, as on test recordings, and choose none",
    )
    parser.add_argument(
        '--allow-shared-groups',
        action='store_true',
        help='count new recordings of the people whom the model was trained on',
    )
    parser.add_argument(
        '--score-training-data',
        action='store_true',
        help='with --score-only, count the recordings that it was trained on too',
    )
    parser.add_argument('--pause', type=float, help='idle seconds that end an action')
    parser.add_argument('--min-motion', type=float, help='the share of points that must move')
    parser.add_argument('--device', default='cpu', help='such as cuda (cpu)')
    parser.add_argument('--pattern', help="finds labels in paths, such as 'point_*_{label}.csv'")
    parser.add_argument('--manifest', metavar='FILE.csv', help='a table of paths and labels')
    parser.add_argument(
        '--split', choices=('val', 'test'), default='val', help='where DIR has splits (val)'
    )
    add_selection_arguments(parser)
    add_check_arguments(parser)
    add_reader_arguments(parser, "These replace the checkpoint's settings.")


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
    print(f'Before, with min_score {present:.4g}:' if not args.score_only else 'As it is:')
    print(*_lines(tally.at(present)), sep='\n')
    if args.score_only:
        return
    _require_enough_negatives(tally.hours, args.false_alarms)
    if chosen is None or not chosen['found']:
        raise FourdetError(
            f'No threshold finds an action with at most {args.false_alarms:g} false alarms an '
            'hour. Allow more, or train with `fourdet init --negatives`.'
        )
    print(f'With min_score {threshold:.4g}:', *_lines(chosen), sep='\n')
    if args.out:
        evidence = args.false_alarms, chosen['false_alarms'], chosen['hours']
        calibration = Calibration(chosen['min_score'], stream.min_motion, stream.pause, *evidence)
        chosen_on = prints.as_source(entries, THRESHOLD)
        write_calibrated(stream.inferencer.checkpoint, calibration, args.out, features, chosen_on)
    print(f'Wrote {args.out}' if args.out else 'Give --out FILE.pth to store it.')


def _open_stream(args: argparse.Namespace) -> Any:
    """The model's stream, with the threshold that is given, or else the one that it has now."""
    from fourdet.runtime import StreamingRecognizer
    from fourdet.runtime.stream import DEFAULT_SETTINGS
    from fourdet.spec.calibration import stored_min_score

    given = {name: x for name in _STREAM_SETTINGS if (x := getattr(args, name)) is not None}
    if args.min_score is not None or not args.score_only:  # The stored one may be outdated.
        given['min_score'] = args.min_score or 0.0
    settings, given['insist'] = reader_settings_from(args), args.insist
    stream = StreamingRecognizer(args.checkpoint, args.device, args.imports, settings, **given)
    if not stream.has_events:
        raise FourdetError(f'{args.checkpoint} labels points, and has no events to score.')
    if args.min_score is None:
        calibration = stream.inferencer.spec.calibration
        stream.min_score = stored_min_score(calibration, DEFAULT_SETTINGS['min_score'])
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
        raise FourdetError('--score-only chooses no threshold, so leave out --out.')
    if args.score_training_data and not args.score_only:
        raise FourdetError(
            '--score-training-data needs --score-only: choose a threshold on others.'
        )
    if args.split == 'test' and not args.score_only:
        raise FourdetError('Choose a threshold on --split val. Test it with --score-only.')
    if args.out and Path(args.checkpoint).suffix.lower() == '.onnx':
        raise FourdetError('--out takes a copy of a checkpoint. Calibrate that, then export it.')


def _entries(args: argparse.Namespace, source: Any) -> list[Any]:
    """The labelled recordings, and then the negatives."""
    from fourdet.datasets.catalog import Selection, list_recordings
    from fourdet.datasets.negatives import list_unlabelled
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
    if not idle and all(has_actions) and (args.plot or not args.score_only):
        raise FourdetError(
            'False alarms are counted on recordings in which nothing happens: give --negatives.'
        )
    return [*entries, *idle.values()]


def _has_actions(entry: Any) -> bool:
    """An unlabelled recording counts as an action, so that its missing label is reported."""
    return not entry.labels or set(entry.labels) != {NO_ACTION}


def _new_to_model(
    args: argparse.Namespace, entries: list[Any], prints: Any
) -> tuple[list[Any], dict[str, dict[str, str]]]:
    """The entries to count, and for the report those that were left out or seen in another way."""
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
                f"All recordings of {kind} overlap the model's training data: {describe(left_out)}"
                '. Give other recordings'
                + (', or --allow-shared-groups if it is for these people.' if only_groups else '.')
            )
    kinds = ([x for x in kept if _has_actions(x) == kind] for kind in (True, False))
    copies = {name: other for some in kinds for name, other in prints.find_copies(some).items()}
    kept = [entry for entry in kept if entry.name not in copies]
    notes = {
        'left_out': (left_out, "are left out, as they overlap the model's training data"),
        'trained_on': ({} if left_out else trained, "overlap the model's training data"),
        'pretrained_on': (found.get(PRETRAINING, {}), 'overlap its pre-training without labels'),
        'calibrated_on': (
            found.get(THRESHOLD, {}) if args.score_only else {},
            'overlap those that its threshold was chosen on, so expect more errors on others',
        ),
    }
    leaks = {key: seen for key, (seen, _) in notes.items() if seen}
    for key, seen in leaks.items():
        _warn(f'{len(seen):,} recordings {notes[key][1]}: {describe(seen)}.')
    if copies:
        leaks['copies'], (name, original) = copies, next(iter(copies.items()))
        _warn(f'{len(copies):,} recordings are left out as copies, such as {name} of {original}.')
    return kept, {f'leaks/{key}_videos': seen for key, seen in leaks.items()}


def _warn(message: str) -> None:
    print(f'WARNING: {message}', file=sys.stderr)


def _write_curve(
    args: argparse.Namespace, curve: list[dict], chosen: dict | None, leaks: dict[str, Any]
) -> None:
    from fourdet.visualization.curves import plot_trade_off

    if args.report:
        write_json({'chosen': chosen, 'curve': curve, **leaks}, args.report)
    if args.plot:
        plot_trade_off(curve, chosen, args.false_alarms, args.plot)


def _lines(row: dict[str, Any]) -> Iterator[str]:
    yield (
        f'  {row["found"]:,} of {row["actions"]:,} actions found '
        f'({row["found"] / row["actions"]:.1%}); wrong labels {row["wrong_labels"]:,}, doubles '
        f'{row["doubles"]:,}, events between the actions {row["unmatched"]:,}'
    )
    if row['hours']:
        yield (
            f'  {row["false_alarms_per_hour"]:,.1f} false alarms an hour ({row["false_alarms"]:,} '
            f'in {row["hours"]:.3g} hours); below {row["most_per_hour"]:,.1f} with 95% confidence'
        )
    if row['median_delay'] is not None:
        yield f"  median delay {row['median_delay']:.2f} s after an action's end"


def _require_enough_negatives(hours: float, wanted: float) -> None:
    from fourdet.evaluation.events import most_expected

    if hours < (needed := most_expected(0) / wanted):
        lowest = f', or give --false-alarms {math.ceil(most_expected(0) / hours)}' if hours else ''
        raise FourdetError(
            f'{hours:.3g} hours of negatives cannot show a rate of {wanted:g} false alarms an '
            f'hour, even with none in them. Give {needed:.3g} hours of --negatives{lowest}.'
        )
