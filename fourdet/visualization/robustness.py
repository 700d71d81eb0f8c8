"""Accuracy against the strength of each corruption."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from .canvas import writing

_COLUMNS = 4


def plot_robustness(rows: Sequence[Mapping[str, Any]], path: str | Path) -> None:
    """Draw one panel a corruption from the rows of :func:`fourdet.apis.measure_robustness`."""
    clean, *corrupted = rows
    names = list(dict.fromkeys(row['corruption'] for row in corrupted))
    shape = math.ceil(len(names) / _COLUMNS), min(len(names), _COLUMNS)
    figure = Figure(figsize=(3 * shape[1], 2.6 * shape[0]), layout='constrained')
    for number, name in enumerate(names, 1):
        own = [row for row in corrupted if row['corruption'] == name]
        axes = figure.add_subplot(*shape, number)
        axes.axhline(clean['top1'], color='grey', linestyle=':')
        strengths = ['clean', *(f'{row["strength"]:g}' for row in own)]
        axes.plot(strengths, [row['top1'] for row in (clean, *own)], marker='o')
        axes.set(title=name, xlabel=own[0]['unit'], ylim=(0, 103))
    figure.supylabel('video accuracy (%)')
    with writing(path) as file:
        figure.savefig(file, dpi=120)
