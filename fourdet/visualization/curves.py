"""Charts of training logs, of robustness, of scores against cost, and of a stream's errors."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.ticker import MaxNLocator

from .canvas import add_legend, chart, class_color, legend_height

_TRAINING_COLUMNS = 3
_ROBUSTNESS_COLUMNS = 4
_OUTCOMES = ('found', 'wrong_labels', 'doubles', 'unmatched')


class Curve(NamedTuple):
    """One logged quantity over the course of a training run.

    Attributes:
        unit: What the steps count, such as epochs or iterations. It labels the x axis.
        values: The logged value at each step.
        baseline: The value before training, if it is known. It is drawn as a dashed line.
    """

    unit: str
    values: dict[int, float]
    baseline: float | None = None


def plot_curves(runs: Mapping[str, Mapping[str, Curve]], path: str | Path) -> None:
    """Draw one chart for each logged quantity, with a line for each run that logged it.

    Args:
        runs: For each run's name, its curves by the name of the quantity.
        path: The file to write, ending in ``.png``, ``.svg`` or ``.pdf``.
    """
    keys = list(dict.fromkeys(key for curves in runs.values() for key in curves))
    columns = 2 if len(keys) == 4 else min(len(keys), _TRAINING_COLUMNS)
    rows, width = math.ceil(len(keys) / columns), max(3.1 * columns, 5)
    legend = [(name, class_color(number)) for number, name in enumerate(runs)]
    with chart(path, width, 2.3 * rows + legend_height(legend, width), '') as figure:
        for place, key in enumerate(keys, 1):
            axes = figure.add_subplot(rows, columns, place, title=key)
            for (_, color), curves in zip(legend, runs.values(), strict=True):
                if key in curves:
                    steps, values = zip(*sorted(curves[key].values.items()), strict=True)
                    axes.plot(steps, values, color=color, marker='.' if len(steps) < 20 else '')
                    axes.set_xlabel(curves[key].unit)
                    if (baseline := curves[key].baseline) is not None:
                        axes.axhline(baseline, color=color, linestyle='--', linewidth=1)
                        axes.set_title(f'{key} (dashed: untrained)')
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
            axes.grid(alpha=0.3)
        add_legend(figure, legend)


def plot_robustness(rows: Sequence[Mapping[str, Any]], path: str | Path) -> None:
    """Draw accuracy against corruption strength, with one chart for each corruption.

    Args:
        rows: The result of ``fourdet.apis.measure_robustness``, whose first row is the clean score.
        path: The file to write, ending in ``.png``, ``.svg`` or ``.pdf``.
    """
    clean, *corrupted = rows
    names = list(dict.fromkeys(row['corruption'] for row in corrupted))
    shape = math.ceil(len(names) / _ROBUSTNESS_COLUMNS), min(len(names), _ROBUSTNESS_COLUMNS)
    with chart(path, 3 * shape[1], 2.6 * shape[0], '') as figure:
        for number, name in enumerate(names, 1):
            own = [row for row in corrupted if row['corruption'] == name]
            axes = figure.add_subplot(*shape, number)
            axes.axhline(clean['top1'], color='grey', linestyle=':')
            strengths = ['clean', *(f'{row["strength"]:g}' for row in own)]
            axes.plot(strengths, [row['top1'] for row in (clean, *own)], marker='o')
            axes.set(title=name, xlabel=own[0]['unit'], ylim=(0, 103))
        figure.supylabel('video accuracy (%)')


class Measured(NamedTuple):
    """A model's cost, and the mean and the standard deviation of its score."""

    cost: float
    score: float
    deviation: float = 0.0


def plot_costs(
    panels: Mapping[str, Mapping[str, Measured]], cost: str, score: str, path: str | Path
) -> None:
    """Draw each model's score against its cost, with one chart for each panel.

    Args:
        panels: For each chart's title, the models by their names.
        cost, score: The labels of the axes.
        path: The file to write, ending in ``.png``, ``.svg`` or ``.pdf``.
    """
    names = dict.fromkeys(name for models in panels.values() for name in models)
    colors = {name: class_color(number) for number, name in enumerate(names)}
    legend, width = list(colors.items()), 4.4 * len(panels)
    with chart(path, width, 3.2 + legend_height(legend, width), '') as figure:
        for place, (title, models) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(1, len(panels), place, title=title, xlabel=cost, ylabel=score)
            for name, model in models.items():
                axes.errorbar(*model, fmt='o', color=colors[name], capsize=3)
            axes.grid(alpha=0.3)
        add_legend(figure, legend)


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
        path: The file to write, ending in ``.png``, ``.svg`` or ``.pdf``.
    """

    def share(row: Mapping[str, Any], outcome: str) -> float:
        return 100 * row[outcome] / row['actions']

    with chart(path, 9, 3.6, '') as figure:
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
