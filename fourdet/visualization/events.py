"""Draws the trade-off between detected actions and false alarms in a stream."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from .canvas import writing

_OUTCOMES = ('found', 'wrong_labels', 'doubles', 'unmatched')


def plot_trade_off(
    curve: Sequence[Mapping[str, Any]],
    chosen: Mapping[str, Any] | None,
    wanted_per_hour: float,
    path: str | Path,
) -> None:
    """Draw how detections and false alarms change with the score threshold.

    Args:
        curve: The rows of ``EventTally.curve``, one for each threshold.
        chosen: The row of the chosen threshold, which is highlighted, or None.
        wanted_per_hour: The target number of false alarms per hour.
        path: The image file to write.
    """

    def share(row: Mapping[str, Any], outcome: str) -> float:
        return 100 * row[outcome] / row['actions']

    figure = Figure(figsize=(9, 3.6), layout='constrained')
    by_rate, by_score = figure.subplots(1, 2, sharey=True)
    rates = [row['false_alarms_per_hour'] for row in curve]
    by_rate.plot(rates, [share(row, 'found') for row in curve], marker='.')
    by_rate.axvline(wanted_per_hour, color='grey', linestyle=':', label='wanted')
    by_rate.set_xscale('symlog', linthresh=1 / curve[0]['hours'], linscale=0.3)
    by_rate.xaxis.set_major_formatter('{x:g}')
    by_rate.set_xlim(left=0)
    by_rate.set_xlabel(f'false alarms an hour, in {curve[0]["hours"]:.3g} hours')
    by_rate.set_ylabel(f'% of {curve[0]["actions"]:,} actions')
    thresholds = [row['min_score'] for row in curve]
    for outcome in _OUTCOMES:
        shares = [share(row, outcome) for row in curve]
        by_score.step(thresholds, shares, where='pre', label=outcome.replace('_', ' '))
    by_score.set(xlabel='min_score', xlim=(0, 1), ylim=(0, 103))
    if chosen is not None:
        point = chosen['false_alarms_per_hour'], share(chosen, 'found')
        by_rate.plot(*point, 'ko', label='chosen', clip_on=False)
        by_score.axvline(chosen['min_score'], color='black', linestyle=':')
    by_rate.legend()
    by_score.legend()
    with writing(path) as file:
        figure.savefig(file, dpi=120)
