"""Applies a classifier's stream to a whole recording."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from fourdet.io import Recording, RecordingReader

from ..predictor import Predictor
from ..screening import NOTHING_FOUND, Screening, screen_and_convert
from .actions import ActionPolicy
from .faults import StreamLog
from .intake import recorded_frames
from .motion import stretches_of_motion
from .policy import Answer, Settings, StreamSettings, idle

_SEGMENT_KEYS = 'start', 'end', 'pred_class', 'pred_label', 'pred_score', 'nearest_class'
_SCREENED_EVENTS = 9


class _SilentLog(StreamLog):
    """Gives no warnings, since the whole recording has already had its own."""

    def warn(self, kind: str, text: str) -> str:
        return text


def screen_recording(recording: Recording, predictor: Predictor) -> Screening:
    """Compare a recording with the training data. A continuous one is judged by its first events.

    The training videos show single actions. The time between the actions of a continuous recording
    may look nothing like them, and is no reason to refuse it.
    """
    video = recording.video
    whole = screen_and_convert(video, predictor)
    if not (whole.found and predictor.is_long(video)):
        return whole
    if len(predictor.reader.pieces(video)) > 1:
        return whole  # Its pieces were compared one by one.
    events = (found for found in _findings(recording, predictor, insist=True) if found[1]['final'])
    cuts = (video.cut(first, last + 1) for (first, last), _ in islice(events, _SCREENED_EVENTS))
    screenings = [screen_and_convert(cut, predictor) for cut in cuts]
    screenings.sort(key=lambda screening: (len(screening.faults), len(screening.found)))
    if not screenings:
        return whole
    return screenings[len(screenings) // 2]._replace(rows=np.arange(len(video.points)))


def find_events(
    recording: Recording, predictor: Predictor, insist: bool
) -> tuple[list[dict[str, Any]], Screening]:
    """Search a recording as a stream with the model's own settings would.

    Returns:
        The events, and a screening that reports any stretches that had to be left out.
    """
    events, refusals, numbers = [], [], recording.numbers
    for (first, last), answer in _findings(recording, predictor, insist):
        if answer['final']:
            frames = {'start_frame': int(numbers[first]), 'end_frame': int(numbers[last])}
            events.append(frames | {key: answer[key] for key in _SEGMENT_KEYS if key in answer})
        else:
            refusals.append(answer)
    if not refusals:
        return events, NOTHING_FOUND
    text = (
        f'some motion was left out ({len(refusals):,} times, between {refusals[0]["start"]:.1f} '
        f'and {refusals[-1]["end"]:.1f} s), because {refusals[0]["refused"][0]}'
    )
    return events, NOTHING_FOUND._replace(found={'parts': text})


def _findings(
    recording: Recording, predictor: Predictor, insist: bool
) -> Iterator[tuple[list[int], Answer]]:
    """Yield each event or refusal, after the positions of its first and last frame."""
    settings = replace(StreamSettings.of_model(predictor.spec), insist=insist)
    policy, times = ActionPolicy(predictor, settings, _SilentLog()), []
    policy.guesses = False

    def answers() -> Iterator[Answer]:
        for frame in recorded_frames(recording, predictor.reader, policy.delay):
            times.append(frame.time)
            yield policy.take(frame)
        yield from iter(policy.flush, idle())

    for event in (answer for answer in answers() if 'start_frame' in answer):
        # A stream also counts the empty frames that were put back, so go by the frames' times.
        span = times[event['start_frame']], times[event['end_frame']]
        yield (np.searchsorted(recording.video.timestamps, span, 'right') - 1).tolist(), event


def stream_cuts(
    recording: Recording, reader: RecordingReader, settings: Settings | None = None
) -> list[tuple[int, int]]:
    """Return the ``(start, stop)`` frames of each stretch of motion that a stream would search.

    Args:
        settings: The stream's settings. The default is those of a model that is not calibrated.
    """
    settings, video = settings or StreamSettings(), recording.video
    frames = recorded_frames(recording, reader, settings.pause)
    filled, cuts, done = np.flatnonzero(np.diff(video.ends, prepend=0)), [], 0
    times = video.timestamps[filled]
    for span in stretches_of_motion(
        frames, settings.min_motion, settings.pause, settings.max_seconds
    ):
        first = max(done, int(np.searchsorted(times, span[0])))
        done = int(np.searchsorted(times, span[1], 'right'))
        if first < done:
            cuts.append((int(filled[first]), int(filled[done - 1]) + 1))
    return cuts
