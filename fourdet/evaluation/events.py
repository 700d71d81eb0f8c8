"""Scores of a stream's events: actions found, wrong labels, doubles, false alarms and delay."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import gammaincinv

from fourdet.io import Video
from fourdet.io.clock import typical_step
from fourdet.spec.segment import Segment

CONFIDENCE = 0.95
"""The confidence level of the upper bound on the rate of false alarms."""
# The times of events are rounded, so segments that only touch may seem to overlap by this much.
_ROUNDING = 1e-5
_ERRORS = ('wrong_labels', 'doubles', 'unmatched')
# If frames are more than this many usual steps apart, there was a gap or the clock jumped.
_LONGEST_STEP = 3


class EventTally:
    """Collects events that were streamed without a threshold, and scores them at any threshold.

    Each event counts as one of these:

    - found: it overlaps an action with the same label. If there are several, it takes the one
      that it overlaps most.
    - a double: the same, but an event with a higher score has already found that action.
    - a wrong label: it overlaps only actions with other labels.
    - a false alarm: it overlaps no action, in time that is known to be idle.
    - unmatched: it overlaps no action, in a recording whose idle time is not measured.
    """

    def __init__(self) -> None:
        self.actions, self.hours = 0, 0.0
        self._scores: dict[str, list[float]] = {x: [] for x in ('found', *_ERRORS, 'false_alarms')}
        self._delays: list[tuple[float, float]] = []

    def add(
        self,
        events: Sequence[Segment],
        actions: Sequence[Segment],
        idle_seconds: float,
        given_at: Sequence[float | None] | None = None,
    ) -> None:
        """Count the events of one recording.

        Args:
            events, actions: What the stream reported, and what really happened.
            idle_seconds: The recording's time outside its actions, or 0 if that is not known.
            given_at: The time at which the stream reported each event. It is None for an event
                that was reported only because the recording ended.
        """
        self.actions += len(actions)
        self.hours += idle_seconds / 3600
        if not actions:
            self._scores['false_alarms'] += [event.score for event in events]
            return
        labels, starts, ends = np.array([(x.label, x.start, x.end) for x in actions]).T
        found, between = set(), 'false_alarms' if idle_seconds else 'unmatched'
        timed = zip(events, given_at or [None] * len(events), strict=True)
        for event, time in sorted(timed, key=lambda pair: -pair[0].score):
            overlaps = np.minimum(ends, event.end) - np.maximum(starts, event.start)
            alike = np.flatnonzero((overlaps > _ROUNDING) & (labels == event.label))
            if not len(alike):
                outcome = 'wrong_labels' if overlaps.max() > _ROUNDING else between
            elif (place := alike[overlaps[alike].argmax()]) in found:
                outcome = 'doubles'
            else:
                outcome = 'found'
                found.add(place)
                if time is not None:
                    self._delays.append((event.score, float(time - ends[place])))
            self._scores[outcome].append(event.score)

    def at(self, min_score: float) -> dict[str, Any]:
        """Return the counts and rates at this threshold. Any that were not measured are None."""
        row: dict[str, Any] = {'min_score': min_score, 'actions': self.actions}
        row |= {name: int(np.sum(np.array(x) >= min_score)) for name, x in self._scores.items()}
        delays = [delay for score, delay in self._delays if score >= min_score]
        count, hours = row['false_alarms'], self.hours
        return row | {
            'hours': hours,
            'false_alarms_per_hour': count / hours if hours else None,
            'most_per_hour': float(most_expected(count)) / hours if hours else None,
            'median_delay': float(np.median(delays)) if delays else None,
        }

    def threshold_for(self, false_alarms_per_hour: float, lowest: float = 0.0) -> float | None:
        """Return the threshold that finds the most actions without exceeding this false alarm rate.

        The limit applies to the rate's upper confidence bound, so that one lucky hour does not pass
        for a low rate. If several thresholds find equally many actions, the one with the fewest
        errors wins. It lies midway between two events' scores, but never below ``lowest``. The
        result is None if no threshold meets the limit.
        """
        scores = {name: np.sort(values) for name, values in self._scores.items()}
        edges = np.unique(np.concatenate([[0.0, 1.0], *scores.values()]))
        thresholds = np.maximum((edges[:-1] + edges[1:]) / 2, lowest)
        counts = {name: len(x) - np.searchsorted(x, thresholds) for name, x in scores.items()}
        most = most_expected(counts['false_alarms'])
        allowed = np.flatnonzero(most <= false_alarms_per_hour * self.hours)
        errors = sum(counts[name] for name in (*_ERRORS, 'false_alarms'))
        ranked = allowed[np.lexsort((np.take(errors, allowed), -counts['found'][allowed]))]
        return float(thresholds[ranked[0]]) if len(ranked) else None

    def curve(self, most: int = 200) -> list[dict[str, Any]]:
        """Return :meth:`at` for 0, and for up to ``most`` of the events' scores in rising order."""
        scores = np.unique(np.concatenate(list(self._scores.values())))
        places = np.unique(np.linspace(0, len(scores) - 1, min(most, len(scores))).round())
        return [self.at(float(score)) for score in (0, *scores[places.astype(int)])]


def most_expected(count: Any) -> Any:
    """Return the upper confidence bound on a Poisson mean, given the observed count: 3.0 for 0."""
    return gammaincinv(count + 1, CONFIDENCE)


class IdleClock:
    """Measures how long recordings really last, without counting gaps or repeated stretches.

    Args:
        fps: The frame rate that the recordings should have.
    """

    def __init__(self, fps: float) -> None:
        self._fps = fps
        self._changes: set[tuple[int, int]] = set()

    def seconds(self, video: Video, actions: Sequence[Segment] = ()) -> float:
        """Return the time that this recording adds, apart from the frames of these actions.

        A gap or a clock jump counts as one frame.
        """
        steps = np.diff(video.timestamps)
        usual = typical_step(video.timestamps)
        usual = usual if 0 < usual <= _LONGEST_STEP / self._fps else 1 / self._fps
        steps[steps > _LONGEST_STEP * usual] = usual
        frames = [hash(video[frame].tobytes()) for frame in range(len(video))]
        for place, change in enumerate(zip(frames, frames[1:], strict=False)):
            # Equal frames are normal in a still scene, but the same change twice means a copy.
            if change[0] != change[1] and change in self._changes:
                steps[place] = 0
            self._changes.add(change)
        steps = np.append(steps, usual)
        for action in actions:
            steps[action.frames] = 0
        return float(steps.sum())
