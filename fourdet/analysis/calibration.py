"""Replays recordings through the stream, to score its events and to choose its threshold."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from torch import Tensor

from fourdet.checkpoint.format import read_checkpoint, write_derived
from fourdet.checks.learned import THRESHOLD, Source
from fourdet.datasets.catalog import Entry
from fourdet.datasets.pieces import frames_in_intervals
from fourdet.errors import FourdetError
from fourdet.evaluation.events import EventTally, IdleClock
from fourdet.io import Recording, RecordingReader
from fourdet.io.clock import typical_step
from fourdet.io.sources import reading
from fourdet.labels import NO_ACTION
from fourdet.runtime import StreamingRecognizer
from fourdet.runtime.screening import SUSPECT_SHARE, cropping_fault, has_model_bounds, uncropped
from fourdet.runtime.streaming.policy import Answer
from fourdet.runtime.subjects import unthinned
from fourdet.spec.calibration import Calibration
from fourdet.spec.segment import Segment, end_of_frame

from .enrollment.known import with_calibration_features
from .progress import with_progress

# As in training, a shorter stretch between two pauses does not count as an action.
_FEWEST_FRAMES = 3
# A stream occasionally refuses a stretch of valid input, so a few refusals are tolerated.
_CHANCE_REFUSALS, _CHANCE_SHARE = 2, 0.2


def tally_events(recognizer: StreamingRecognizer, entries: Sequence[Entry]) -> EventTally:
    """Stream each recording, and match the model's events with the true actions.

    Every event in a recording that is labelled ``'no action'`` is a false alarm, and so is one
    between the intervals of a manifest.

    Raises:
        FourdetError: If the stream refuses a recording. It would give no events, which could be
            mistaken for a model without false alarms.
    """
    classes, tally = recognizer.inferencer.spec.classes, EventTally()
    clock = IdleClock(recognizer.inferencer.reader.fps)
    for entry in entries:
        _require_known_labels(entry, classes)
    for entry in with_progress(entries, 'Streaming'):
        reader = recognizer.inferencer.reader
        if recognizer.inferencer.scene:
            reader = unthinned(reader)
        recording = reader.read(entry.path, may_be_empty=entry.label == NO_ACTION)
        _require_fitting_bounds(entry, recording, recognizer)
        with reading(entry.path):
            actions = list(actions_in(recording, entry, reader, classes))
        # A radar is silent between the pieces of a take, so that time cannot give false alarms.
        has_idle_time = entry.segments or not actions
        seconds = clock.seconds(recording.video, actions) if has_idle_time else 0.0
        checks: list[Answer] = []
        answers = list(recognizer.replay(recording, checks))
        _require_answers(entry, checks)
        answers = [answer for answer in answers if 'nearest_class' not in answer]  # Not unknown.
        tally.add(list(map(_event, answers)), actions, seconds, _given_at(answers, recording))
    return tally


def write_calibrated(
    source: str | Path,
    calibration: Calibration,
    out: str | Path,
    features: Sequence[Tensor] = (),
    chosen_on: Source | None = None,
) -> None:
    """Write a copy of a checkpoint, with this calibration in place of any earlier one.

    Args:
        features: The ``[C]`` feature of each streamed motion. A sample is stored for enrolment.
        chosen_on: The fingerprints of the recordings that the threshold was chosen on.
    """
    stored = read_checkpoint(source)
    sources = [x for x in stored.spec.sources if x.use != THRESHOLD]
    stored.spec = dataclasses.replace(
        stored.spec,
        calibration=calibration,
        learned_from=[*sources, chosen_on] if chosen_on else sources,
        known_features=with_calibration_features(stored.spec, features, source),
    )
    write_derived(stored, out, source, 'calibrate')


def _require_known_labels(entry: Entry, classes: Sequence[str]) -> None:
    labels: Sequence[str | None] = entry.labels
    for label in labels or [entry.label]:
        if label != NO_ACTION and label not in list(map(str, classes)):
            fault = 'no label' if label is None else f'the label {label!r}'
            raise FourdetError(
                f"{entry.path} has {fault}, but the model's classes are {list(classes)}. Give "
                '--pattern or --manifest as for `fourdet init`, or leave it out with --exclude.'
            )


def _require_answers(entry: Entry, checks: Sequence[Answer]) -> None:
    refusals = [notes['refused'] for notes in checks if 'refused' in notes]
    by_chance = min(len(checks) / 2, max(_CHANCE_REFUSALS, _CHANCE_SHARE * len(checks)))
    if len(refusals) > by_chance:
        raise FourdetError(
            f'The stream refuses {len(refusals):,} of the {len(checks):,} stretches that it checks '
            f'in {entry.path}. Correct the recording or leave it out. {" ".join(refusals[0])}'
        )


def _require_fitting_bounds(
    entry: Entry, recording: Recording, recognizer: StreamingRecognizer
) -> None:
    """Refuse a recording that the model's bounds crop away because its unit or axes differ."""
    predictor, kept = recognizer.inferencer.predictor, len(recording.video.points)
    if not has_model_bounds(predictor) or kept >= SUSPECT_SHARE * recording.input_sizes.sum():
        return
    whole = uncropped(predictor.reader).read(entry.path, may_be_empty=True)
    if (fault := cropping_fault(whole.video, predictor)).faults and not recognizer.insist:
        raise FourdetError(f'The stream refuses {entry.path}: {"; ".join(fault.found.values())}.')


def actions_in(
    recording: Recording, entry: Entry, reader: RecordingReader, classes: Sequence[str]
) -> Iterator[Segment]:
    """Yield a recording's true actions: its manifest intervals, or its stretches between pauses.

    Each segment's ``frames`` are positions in the recording's video.
    """
    if entry.segments:
        places = frames_in_intervals(recording, entry.segments)
        named = [(x, np.flatnonzero(places == n)) for n, x in enumerate(entry.labels)]
    elif entry.label == NO_ACTION:
        return
    else:
        pieces = [np.arange(*piece) for piece in reader.pieces(recording.video)]
        whole = [frames for frames in pieces if len(frames) >= _FEWEST_FRAMES] or pieces
        named = [(str(entry.label), frames) for frames in whole]
    times, names = recording.video.timestamps, list(map(str, classes))
    for name, frames in named:
        if name != NO_ACTION and len(frames):
            first, last = int(frames[0]), int(frames[-1])
            start, end = times[first] - times[0], end_of_frame(times, last) - times[0]
            yield Segment(start, end, range(first, last + 1), names.index(name))


def _event(answer: Answer) -> Segment:
    start, end = answer['start'], answer['end']
    return Segment(start, end, label=answer['pred_label'], score=answer['pred_score'])


def _given_at(answers: Sequence[Answer], recording: Recording) -> list[float | None]:
    """When each answer was given, taken as the end of the frame that triggered it."""
    step = typical_step(recording.video.timestamps)
    return [None if x['given_at'] is None else x['given_at'] + step for x in answers]
